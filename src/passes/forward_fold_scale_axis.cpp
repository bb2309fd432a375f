// ForwardFoldScaleAxis. A walk from the results finds the values that lead only into layers' data. A walk
// from the inputs then drops the scales there, and hands each on until it meets the weights.
#include <ranges>
#include <unordered_map>

#include "ops/convolution.h"
#include "passes/constants.h"
#include "passes/conv_layout.h"
#include "passes/matching.h"
#include "passes/scale_axis.h"
#include "passes/standard.h"

namespace onefold::passes {
namespace {

using Path = std::optional<ScalePath>;
using Paths = std::unordered_map<Value, Path>;

// The axis that a layer sums over, in its data (0) or its weights (1).
int64_t summed_axis(const graph::Node& layer, size_t input) {
  if (ops::is_conv(layer)) return input == 0 ? channel_axis(layer) : 1;
  const bool last = input == 0 ? !layer.attrs.flag("transpose_a") : layer.attrs.flag("transpose_b");
  return layer.inputs[input]->rank() - (last ? 1 : 2);
}

// From one input of a node, given the path from the node itself.
Path path_through(const Value& node, size_t input, Path onward) {
  if (is_layer(node))
    return input == 0 && sym::constants(node->inputs[1]->shape()) ? Path({summed_axis(*node, 0)})
                                                                  : std::nullopt;
  if (!onward) return std::nullopt;
  if (node->is(ops::kRelu)) return onward->joined({.axis = onward->axis, .positive = true});
  const std::optional<VectorStep> step = as_vector_step(node, onward->axis);
  if (!step || step->data != input) return std::nullopt;
  return onward->joined({.axis = onward->axis, .divides = !step->multiplies});
}

Paths find_paths(const graph::Function& function) {
  Paths paths{{function.result, std::nullopt}};
  for (const Value& node : std::views::reverse(function.nodes)) {
    const Path onward = paths.at(node);
    for (size_t i = 0; i < node->inputs.size(); ++i) {
      const Path path = path_through(node, i, onward);
      Path& known = paths.try_emplace(node->inputs[i], path).first->second;
      known = known && path ? known->joined(*path) : std::nullopt;
    }
  }
  return paths;
}

// Each group of a convolution reads its own part of the scale.
Value absorb(const Value& layer, const Value& scale) {
  const int64_t groups = ops::is_conv(*layer) ? layer->attrs.get<int64_t>("groups") : 1;
  if (groups == 1 || scale->shape()[0] == 1) return with_scaled_weights(layer, scale, summed_axis(*layer, 1));
  const Value& weights = layer->inputs[1];
  const sym::Exprs at = sym::axes(weights->shape());
  const sym::Expr group = sym::floor_div(at[0], sym::floor_div(weights->shape()[0], groups));
  const Value spread = ops::prim::view(scale, weights->shape(), {group * weights->shape()[1] + at[1]});
  return graph::with_inputs(layer,
                            {layer->inputs[0], folded_if_constant(ops::multiply(weights, folded(spread)))});
}

graph::FunctionPtr fold_forward(const graph::FunctionPtr& function, const Context& /*context*/) {
  const Paths paths = find_paths(*function);
  std::unordered_map<Value, Value> owed;  // By old node: the scale that its replacement lacks.
  const auto owed_by = [&](const Value& old) { return owed.contains(old) ? owed.at(old) : nullptr; };
  return graph::transform(function, [&](const Value& old, const Value& node) {
    if (is_layer(old)) return owed.contains(old->inputs[0]) ? absorb(node, owed.at(old->inputs[0])) : node;
    const Path& path = paths.at(old);
    if (!path) return node;
    if (old->is(ops::kRelu) && owed.contains(old->inputs[0])) owed.emplace(old, owed_by(old->inputs[0]));
    const std::optional<VectorStep> step = as_vector_step(old, path->axis);
    if (!step) return node;
    const Value incoming = owed_by(old->inputs[step->data]);
    if (step->multiplies) {
      const Value scale = incoming ? folded(ops::multiply(incoming, step->vector)) : step->vector;
      if (path->admits(scale)) {
        owed[old] = scale;
        return node->inputs[step->data];
      }
    }
    if (!incoming) return node;
    owed[old] = incoming;
    return step->multiplies ? node
                            : with_vector(node, *step, ops::divide(step->vector, incoming), path->axis);
  });
}

}  // namespace

Pass forward_fold_scale_axis() { return function_pass("ForwardFoldScaleAxis", 1, fold_forward); }

}  // namespace onefold::passes
