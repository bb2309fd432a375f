#include "kernels/kernel.h"

#include <algorithm>

#include "graph/function.h"
#include "graph/structure.h"

namespace onefold::kernels {

graph::Values Problem::nodes() const { return graph::post_order({root}, stored); }

bool Problem::is_stored(const graph::Value& node) const {
  return node->is(graph::kConstant) || std::ranges::find(stored, node) != stored.end();
}

bool Problem::is_constant(const graph::Value& node) const {
  if (is_stored(node)) return node->is(graph::kConstant);
  return !node->inputs.empty() && sym::constants(node->shape()) &&
         std::ranges::all_of(node->inputs, [&](const graph::Value& input) { return is_constant(input); });
}

}  // namespace onefold::kernels
