// Operators that choose elements by their values.
#include "onnx/operators/common.h"
#include "ops/host.h"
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

constexpr auto kRows = std::to_array<Row>({
    {"Compress", 9, compress},
    {"NonZero", 9, non_zero},
    {"TopK", 1, top_k_by_attribute},
    {"TopK", 10, top_k},
});

}  // namespace

std::span<const Row> selection_rows() { return kRows; }

}  // namespace onefold::onnx
