// Every operator by name: ours, and those that users define while the process runs. An operator describes
// itself (Op::summary, and graph::signature_of). All of this may be called from many threads.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "graph/signature.h"

namespace onefold::ops {

// Null if there is none.
const graph::Op* find_op(std::string_view name);
// Throws InvalidModel, and suggests the nearest name.
const graph::Op& get_op(std::string_view name);
// Sorted by name.
std::vector<const graph::Op*> all_ops();

// graph::make for what a person wrote: checks the inputs and attributes against the signature, and adds the
// defaults. Throws InvalidModel.
graph::Value build(const graph::Op& op, graph::Values inputs, graph::Attrs attrs = {});

struct UserOp {
  std::string name;       // Identifiers, which dots may join: "my_domain.swish".
  std::string signature;  // See graph/signature.h.
  std::string summary;
  graph::OpKind kind = graph::OpKind::kOpaque;
  // Its value in other operators. It may be called from any thread, and what it throws passes through.
  std::function<graph::Value(graph::Call&)> expand;
};

// The operator lives as long as the process. It takes the name over from an earlier one of a user's, whose
// nodes keep their meaning. Throws InvalidInput if the name is ours or the definition is malformed.
const graph::Op& define_op(UserOp definition);
bool is_user_op(const graph::Op& op);

}  // namespace onefold::ops
