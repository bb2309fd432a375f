#include "kernels/contraction.h"

#include <algorithm>

#include "kernels/axes.h"
#include "ops/primitives.h"

namespace onefold::kernels {
namespace {

// The innermost loop should meet no padding, and take the shortest steps.
void order_depth(Contraction& c, bool constant_b) {
  const loop::Exprs loads = [&] {
    loop::Exprs found;
    loop::for_each_node(c.a, [&](const loop::Expr& node) {
      if (node->kind == loop::ExprNode::Kind::kLoad) found.push_back(node);
    });
    return found;
  }();
  const auto outwardness = [&](const sym::Expr& axis) {
    if (loads.empty()) return std::pair(false, INT64_MAX);
    const auto stride = sym::stride_of(loads[0]->index, axis);
    return std::pair(mentions(loads[0]->guard, axis),
                     stride && stride->is_constant() ? std::abs(stride->offset()) : INT64_MAX);
  };
  std::ranges::stable_sort(c.summed, std::greater(), outwardness);

  sym::Exprs uses = loop::indices_in(c.a);
  if (!constant_b) std::ranges::copy(loop::indices_in(c.b), std::back_inserter(uses));
  sym::Bindings renaming;
  c.depth = merge_axes(c.summed, uses, renaming);
  if (c.depth.empty()) c.depth.push_back(sym::index("axis", 1));
  c.a = loop::substitute(c.a, {renaming});
  c.b = loop::substitute(c.b, {renaming});
}

}  // namespace

bool mentions(const sym::Exprs& list, const sym::Expr& variable) {
  return std::ranges::any_of(list, [&](const sym::Expr& e) { return sym::depends_on(e, variable); });
}

sym::Bindings Contraction::row_at(const sym::Expr& row) const {
  return sym::bind(rows, sym::unflatten(row, extents_of(rows)));
}

void Contraction::finish_row(loop::Builder& builder, const sym::Bindings& row, const sym::Expr& first_column,
                             const TileShape& shape, const loop::Buffer& sums,
                             const sym::Expr& offset) const {
  const int widest = std::max(lanes_for(2 * shape.lanes, shape.lanes, epilogue.value), shape.lanes);
  for (int64_t start = 0; start < shape.width();) {
    const int lanes = start + widest <= shape.width() ? widest : shape.lanes;
    finish(builder, row, first_column + start + sym::lane(lanes),
           loop::load(sums, offset + start + sym::lane(lanes)));
    start += lanes;
  }
}

void Contraction::finish(loop::Builder& builder, const sym::Bindings& row, const sym::Expr& columns,
                         const loop::Expr& sums) const {
  epilogue.emit(builder, row + sym::Bindings{{column, columns}}, loop::below(columns, extent_of(column)),
                sums);
}

std::optional<Contraction> analyse_contraction(const Problem& problem, Elements& elements,
                                               const graph::Value& node, const Columns& columns) {
  const graph::Shape extents = ops::prim::loop_extents(*node);
  const sym::Exprs loops = fresh_index(extents);
  const auto epilogue = find_epilogue(problem, elements, node, {loops.begin(), loops.begin() + node->rank()});
  if (!epilogue) return std::nullopt;
  const auto index_of = [&](size_t operand) {
    sym::Exprs index;
    for (const int64_t loop : loops_of(*node, operand)) index.push_back(loops[loop]);
    return index;
  };
  Contraction c{.column = loops[columns.loop],
                .a = elements.at(node->inputs[1 - columns.operand], index_of(1 - columns.operand)),
                .b = elements.at(node->inputs[columns.operand], index_of(columns.operand)),
                .b_node = node->inputs[columns.operand],
                .b_index = index_of(columns.operand),
                .epilogue = *epilogue,
                .flops = sym::product(extents) * 2};
  for (int64_t i = 0; i < std::ssize(loops); ++i) {
    if (loops[i].is_constant() || loops[i] == c.column) continue;
    if (i >= node->rank()) {
      c.summed.push_back(loops[i]);
    } else {
      (mentions(c.b_index, loops[i]) ? c.batch : c.rows).push_back(loops[i]);
    }
  }
  order_depth(c, problem.is_constant(c.b_node));
  return c;
}

}  // namespace onefold::kernels
