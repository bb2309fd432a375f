// Operators that choose elements by their values.
#include "graph/structure.h"
#include "onnx/operators/common.h"
#include "ops/algorithms.h"
#include "ops/host.h"
#include "ops/scatter.h"
#include "ops/shape.h"

namespace onefold::onnx {
namespace {

Values non_zero(Node& node) { return {ops::nonzero(node.input(0))}; }

Values compress(Node& node) {
  const Value& condition = node.input(1);
  ops::require_length(condition->rank(), 1, "the condition's shape");
  const Value found = ops::nonzero(condition);
  const Value positions = with_shape(found, {found->shape()[1]});
  const Value& x = node.input(0);
  if (!node.has("axis")) return {ops::take(with_shape(x, {sym::product(x->shape())}), positions, 0)};
  return {ops::take(x, positions, normal_axis(node.integer("axis"), x->rank()))};
}

Values top(Node& node, const Expr& k) {
  node.ignore({"sorted"});  // Sorted is one of the orders that are allowed.
  const Value& x = node.input(0);
  const int64_t axis = normal_axis(node.integer("axis", -1), x->rank());
  node.checks().require_nonnegative(k, "k");
  node.checks().require_nonnegative(x->shape()[axis] - k, "the size of the axis less k");
  const Value indices = section(ops::argsort(x, axis, node.flag("largest", true)), axis, 0, k);
  Exprs index = sym::axes(indices->shape());
  index[axis] = 0;
  return {ops::prim::gather(x, {indices}, {axis}, std::move(index)), indices};
}

Values top_k_by_attribute(Node& node) { return top(node, node.integer("k")); }

Values top_k(Node& node) { return top(node, only(node.sizes_input(1), "k")); }

Values unique(Node& node) {
  const Value& input = node.input(0);
  const Value x = node.has("axis") ? input : with_shape(input, {sym::product(input->shape())});
  const int64_t axis = normal_axis(node.integer("axis", 0), x->rank());
  const Value found = ops::unique(x, axis, node.flag("sorted", true));
  const Value firsts = graph::project(found, 0);
  const Value kinds = graph::project(found, 1);
  const Value counts = ops::prim::scatter(broadcast(like(kinds, 0), firsts->shape()), kinds,
                                          broadcast(like(kinds, 1), kinds->shape()), 0, scalar::Op::kAdd);
  return {ops::take(x, firsts, axis), firsts, kinds, counts};
}

Values non_max_suppression(Node& node) {
  // An empty tensor stands for a limit that is left out.
  const auto limit = [&](size_t position, const Value& fallback) {
    const Value x = node.optional_input(position);
    return x && sym::product(x->shape()) != 0 ? widen(with_shape(x, {})) : fallback;
  };
  return {ops::non_max_suppression(
      widen(node.input(0)), widen(node.input(1)), limit(2, ops::literal(DType::kI64, 0)),
      limit(3, ops::literal(DType::kF32, 0)), limit(4, nullptr), node.flag("center_point_box"))};
}

constexpr auto kRows = std::to_array<Row>({
    {"Compress", 9, compress},
    {"NonMaxSuppression", 10, non_max_suppression},
    {"NonZero", 9, non_zero},
    {"TopK", 1, top_k_by_attribute},
    {"TopK", 10, top_k},
    {"Unique", 11, unique},
});

}  // namespace

std::span<const Row> selection_rows() { return kRows; }

}  // namespace onefold::onnx
