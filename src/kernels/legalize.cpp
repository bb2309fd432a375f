#include "kernels/legalize.h"

#include <algorithm>
#include <numeric>

#include "graph/function.h"
#include "graph/structure.h"
#include "kernels/dot_plan.h"
#include "ops/fold.h"
#include "ops/primitives.h"
#include "ops/shape.h"

namespace onefold::kernels {
namespace {

namespace prim = ops::prim;
using graph::Value;

// The operand as seen from all the loops. A constant is first laid out with the result's axes innermost,
// which is where the vectors will lie.
Value spread(const Problem& problem, Value operand, Ints loops, const graph::Shape& extents, int64_t rank) {
  const auto is_summed = [&](int64_t loop) { return loop >= rank; };
  if (problem.is_constant(operand) && !std::ranges::is_partitioned(loops, is_summed)) {
    Ints order(loops.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_partition(order, [&](int64_t axis) { return is_summed(loops[axis]); });
    std::ranges::stable_partition(loops, is_summed);
    operand = graph::constant(ops::fold(ops::transpose(operand, order)));
  }
  const sym::Exprs axes = sym::axes(extents);
  sym::Exprs index;
  for (const int64_t loop : loops) index.push_back(axes[loop]);
  return prim::view(operand, extents, index);
}

Value as_sum_of_products(const Problem& problem, const Value& node) {
  const graph::Shape extents = prim::loop_extents(*node);
  const Value a = spread(problem, node->inputs[0], node->attrs.get<Ints>("a_loops"), extents, node->rank());
  const Value b = spread(problem, node->inputs[1], node->attrs.get<Ints>("b_loops"), extents, node->rank());
  Ints summed(extents.size() - node->rank());
  std::iota(summed.begin(), summed.end(), node->rank());
  const Value sums = prim::reduce(scalar::Op::kAdd, prim::map(scalar::Op::kMultiply, {a, b}), summed);
  return graph::expand_fully(ops::reshape(sums, node->shape()), {sums});
}

Value legalize(const Problem& problem, const Value& node) {
  if (is_half(node->dtype())) {
    const Value wide = graph::with_inputs(
        node, {prim::convert(node->inputs[0], DType::kF32), prim::convert(node->inputs[1], DType::kF32)});
    return prim::convert(legalize(problem, wide), node->dtype());
  }
  const auto columns = choose_columns(problem, *node);
  const bool has_tiles = columns && (node->dtype() == DType::kF32 || plan_dots(problem, *node, *columns));
  return has_tiles ? node : as_sum_of_products(problem, node);
}

}  // namespace

Value legalize_contractions(const Problem& problem) {
  return graph::transform(problem.root, problem.stored, [&](const Value& /*old*/, const Value& node) {
    return node->is(prim::kContract) ? legalize(problem, node) : node;
  });
}

}  // namespace onefold::kernels
