#include "ops/evaluate.h"

#include "base/error.h"
#include "graph/structure.h"
#include "ops/reference.h"
#include "ops/results.h"

namespace onefold::ops {
namespace {

Sizes bind_sizes(const graph::Values& params, const std::vector<Tensor>& inputs) {
  if (inputs.size() != params.size()) {
    throw InvalidInput("expected {} inputs, not {}", params.size(), inputs.size());
  }
  const auto mismatch = [&](size_t i) {
    return InvalidInput("input '{}' is {}{}, not {}", params[i]->attrs.get<std::string>("name"),
                        name(inputs[i].dtype()), to_string(inputs[i].shape()), params[i]->type.str());
  };
  Sizes sizes;
  for (size_t i = 0; i < params.size(); ++i) {
    const graph::Shape& shape = params[i]->shape();
    if (inputs[i].dtype() != params[i]->dtype() || inputs[i].shape().size() != shape.size())
      throw mismatch(i);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const sym::Atom* atom = shape[axis].atom();
      if (atom != nullptr && atom->is_variable()) sizes.emplace(atom->name, inputs[i].shape()[axis]);
    }
  }
  for (size_t i = 0; i < params.size(); ++i) {
    if (values_of(params[i]->shape(), sizes) != inputs[i].shape()) throw mismatch(i);
  }
  return sizes;
}

}  // namespace

std::vector<Tensor> evaluate(const graph::Function& function, const std::vector<Tensor>& inputs) {
  const Sizes sizes = bind_sizes(function.params, inputs);
  for (const graph::Check& check : function.checks) {
    if (value_of(check.nonnegative, sizes) < 0) throw InvalidInput("{}", check.message);
  }
  graph::Value root = graph::expand_fully(function.result, function.params);
  if (!root->is(graph::kTuple)) root = graph::tuple({root});

  const graph::Values nodes = graph::post_order({root}, function.params);
  Results<Tensor> results(nodes);
  for (size_t i = 0; i < inputs.size(); ++i) results.set(function.params[i], inputs[i]);
  for (const graph::Value& node : nodes) {
    if (node != root) results.set(node, evaluate_primitive(*node, results.take_inputs(*node), sizes));
  }
  return results.take_inputs(*root);
}

}  // namespace onefold::ops
