// External calls: what RunCodegen leaves of a region.
//
// One is a call of a group whose attributes hold what the back end made. The group keeps the region's
// operators, so its type, its reference result and its text need no rules of their own.
#pragma once

#include <string>
#include <vector>

#include "graph/function.h"

namespace onefold::graph {

// What a back end's code generator gives, and its runtime gets.
struct ExternalCode {
  std::string code;
  std::vector<Tensor> constants;  // They are mapped from the file, as all weights are.
  sym::Exprs sizes;               // Each call is told their values.
};

// `region` has the attributes "backend" and "symbol", takes tensors, and gives one or a tuple of them.
FunctionPtr external_function(const Function& region, const ExternalCode& code);

// The function that a node calls if it is an external call, else null.
const Function* external_callee(const Node& node);
// The sizes are in the symbols that the function has now.
ExternalCode external_code(const Function& external);
sym::Exprs external_sizes(const Function& external);

// With the operators of each composite in the place of its call.
FunctionPtr inline_composites(const FunctionPtr& function);

}  // namespace onefold::graph
