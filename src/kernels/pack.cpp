#include "kernels/pack.h"

#include <algorithm>

#include "graph/structure.h"
#include "kernels/axes.h"
#include "ops/elementwise.h"
#include "ops/shape.h"

namespace onefold::kernels {

namespace prim = ops::prim;

graph::Value pack_panels(const graph::Value& weights, const sym::Exprs& index, const sym::Exprs& batch,
                         const sym::Exprs& summed, const sym::Expr& column, int64_t width) {
  const sym::Expr panels = sym::ceil_div(extent_of(column), width);
  graph::Value padded = weights;
  if (const sym::Expr spare = panels * width - extent_of(column); spare != 0) {
    graph::Shape after(index.size());
    after[std::ranges::find(index, column) - index.begin()] = spare;
    padded = prim::pad(weights, ops::literal(weights->dtype(), 0), graph::Shape(index.size()), after);
  }
  graph::Shape shape = extents_of(batch);
  shape.push_back(panels);
  std::ranges::copy(extents_of(summed), std::back_inserter(shape));
  shape.emplace_back(width);

  const sym::Exprs axes = sym::axes(shape);
  const auto panel = axes.begin() + std::ssize(batch);
  const sym::Bindings places = sym::bind(batch, {axes.begin(), panel}) +
                               sym::bind(summed, {panel + 1, axes.end() - 1}) +
                               sym::Bindings{{column, *panel * width + axes.back()}};
  return prim::view(padded, shape, sym::substitute(index, places));
}

graph::Value pack_words(const graph::Value& panels, int64_t depth, int64_t words, const DotPlan& plan) {
  const sym::Expr width = panels->shape().back();
  const sym::Expr count = sym::floor_div(sym::product(panels->shape()), depth * width);
  const graph::Value wide = ops::reshape(panels, {count, depth, width});
  graph::Value narrow = prim::convert(wide, plan.b_type());
  if (plan.split) {
    const graph::Value rest = prim::map(scalar::Op::kSubtract, {wide, prim::convert(narrow, DType::kF32)});
    narrow = prim::concat({narrow, prim::convert(rest, plan.b_type()), narrow}, 1);
  }
  const int64_t group = loop::elements_in_word(plan.form);
  if (const sym::Expr spare = words * group - narrow->shape()[1]; spare != 0)
    narrow = prim::pad(narrow, ops::literal(plan.b_type(), 0), {0, 0, 0}, {0, spare, 0});
  const graph::Shape shape{count, words, width, group};
  const sym::Exprs axes = sym::axes(shape);
  return prim::view(narrow, shape, {axes[0], axes[1] * group + axes[3], axes[2]});
}

graph::Value zero_floats(int64_t count) { return prim::view(ops::literal(DType::kF32, 0), {count}, {}); }

graph::Value float_table(const std::vector<double>& values) {
  const Tensor table(DType::kF32, {std::ssize(values)});
  for (int64_t i = 0; i < table.size(); ++i) table.set(i, Number::from_double(DType::kF32, values[i]));
  return graph::constant(table);
}

}  // namespace onefold::kernels
