#include "kernels/kernel.h"

#include <algorithm>

#include "graph/function.h"
#include "graph/structure.h"
#include "kernels/packed_weights.h"
#include "ops/primitives.h"

namespace onefold::kernels {

graph::Values Problem::nodes() const { return graph::post_order({root}, stored); }

bool Problem::is_stored(const graph::Value& node) const {
  return node->is(graph::kConstant) || std::ranges::find(stored, node) != stored.end();
}

bool Problem::is_constant(const graph::Value& node) const {
  if (is_stored(node)) return node->is(graph::kConstant);
  return !node->inputs.empty() && !is_compressed_constant(*node) && sym::constants(node->shape()) &&
         std::ranges::all_of(node->inputs, [&](const graph::Value& input) { return is_constant(input); });
}

graph::Values tensors_in(const graph::Value& value) {
  if (!value->is(graph::kTuple)) return {value};
  graph::Values tensors;
  for (const graph::Value& field : value->inputs)
    std::ranges::copy(tensors_in(field), std::back_inserter(tensors));
  return tensors;
}

bool keeps_memory_order(const graph::Value& node) {
  return node->is(ops::prim::kView) && node->attrs.has("inverse") &&
         sym::flatten(node->attrs.get<sym::Exprs>("index"), node->inputs[0]->shape()) ==
             sym::flatten(sym::axes(node->shape()), node->shape());
}

}  // namespace onefold::kernels
