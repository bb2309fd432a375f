// The model's inputs and outputs: their declared sizes as symbols, and the caller's pins.
#pragma once

#include <map>
#include <set>

#include "onnx/import.h"
#include "onnx/proto.h"

namespace onefold::onnx {

// The declared inputs, but for those that an initializer makes constants.
std::vector<const proto::ValueInfo*> required_inputs(const proto::Graph& graph);

// Gives each named size one symbol, and each unnamed size a symbol of its own.
class SizeNames {
 public:
  explicit SizeNames(const proto::Graph& graph);
  // Empty if not even the rank is declared.
  graph::Shape shape_of(const proto::ValueInfo& info);

 private:
  std::set<std::string> taken_;
  std::map<std::string, sym::Expr> symbols_;
};

// The shape of each of `inputs`, if its rank is declared or pinned. Throws InvalidInput for a pin that does
// not fit.
std::vector<std::optional<graph::Shape>> pinned_shapes(const proto::Graph& graph,
                                                       const std::vector<const proto::ValueInfo*>& inputs,
                                                       const Pins& pins);

// The type of a value whose tensors have this shape. Within a sequence or an optional, a size that is not
// constant may differ from one tensor to the next, whatever its name.
graph::Type declared_type(const proto::ValueInfo& info, graph::Shape shape);

}  // namespace onefold::onnx
