// Operators that write at positions that come from data.
#include "ops/scatter.h"

#include "onnx/operators/common.h"
#include "ops/shape.h"

namespace onefold::onnx {
namespace {

namespace prim = ops::prim;
using scalar::Op;

// The mean of an element and of all that lands on it. Integers round down, and cannot overflow.
Value scatter_mean(const Value& data, const Value& indices, const Value& updates, int64_t axis) {
  if (data->dtype() == DType::kBool) throw InvalidModel("bool elements have no mean");
  const DType whole = data->dtype() == DType::kU64 ? DType::kU64 : DType::kI64;
  const DType wide = is_float(data->dtype()) ? DType::kF64 : whole;
  const Value x = as_type(data, wide);
  const Value u = as_type(updates, wide);
  const auto sum = [&](const Value& a, const Value& b) {
    return prim::scatter(a, indices, b, axis, Op::kAdd);
  };
  const Value count = sum(broadcast(like(x, 1), x->shape()), broadcast(like(x, 1), u->shape()));
  if (is_float(data->dtype()) && data->dtype() != wide) return as_type(sum(x, u) / count, data->dtype());

  Exprs index = sym::axes(u->shape());
  index[axis] = 0;
  const Value share = prim::gather(count, {broadcast(indices, u->shape())}, {axis}, std::move(index));
  const Value of_parts = sum(x / count, u / share);
  if (is_float(wide)) {
    const Value total = sum(x, u);
    return ops::where(is_nan(total * 0), of_parts, total / count);
  }
  const Value rest = sum(binary(Op::kRemainder, x, count), binary(Op::kRemainder, u, share));
  const Value rounded_up = less(binary(Op::kRemainder, rest, count), like(x, 0));
  return as_type(of_parts + rest / count - as_type(rounded_up, wide), data->dtype());
}

Value scatter_by(Node& node, const Value& data, const Value& indices, const Value& updates, int64_t axis) {
  constexpr std::array kOnNumbers{Op::kAdd, Op::kMultiply, Op::kMaximum, Op::kMinimum};
  constexpr std::array kOnFlags{Op::kOr, Op::kAnd, Op::kOr, Op::kAnd};
  const size_t reduction = node.choice("reduction", {"none", "add", "mul", "max", "min", "mean"});
  if (reduction == 0) return prim::scatter(data, indices, updates, axis);
  if (reduction > kOnNumbers.size()) return scatter_mean(data, indices, updates, axis);
  const Op op = (data->dtype() == DType::kBool ? kOnFlags : kOnNumbers).at(reduction - 1);
  return as_type(prim::scatter(widen(data), indices, widen(updates), axis, op), data->dtype());
}

Values scatter_elements(Node& node) {
  const Value& data = node.input(0);
  const Value& indices = node.input(1);
  const Value& updates = node.input(2);
  const int64_t axis = normal_axis(node.integer("axis", 0), data->rank());
  ops::require_same_dtype(data, updates);
  ops::require_length(indices->rank(), data->rank(), "the indices' shape");
  ops::require_length(updates->rank(), data->rank(), "the updates' shape");
  Value reached = data;
  Shape rest(data->rank());
  for (int64_t i = 0; i < data->rank(); ++i) {
    const Expr& size = updates->shape()[i];
    node.checks().require_equal(indices->shape()[i], size, "the sizes of the indices and the updates");
    if (i == axis) continue;
    rest[i] = data->shape()[i] - size;
    node.checks().require_nonnegative(rest[i], "a size of the data less the updates'");
    reached = section(reached, i, 0, size);
  }
  const Value result = scatter_by(node, reached, indices, updates, axis);
  if (reached == data) return {result};
  const auto padded = [&](const Value& x) { return prim::pad(x, like(x, 0), Shape(rest.size()), rest); };
  return {
      ops::where(padded(broadcast(ops::literal(DType::kBool, 1), result->shape())), padded(result), data)};
}

// The data as a matrix with a row for each tuple of coordinates.
Values scatter_nd(Node& node) {
  const Value& data = node.input(0);
  const Value& indices = node.input(1);
  const Value& updates = node.input(2);
  ops::require_same_dtype(data, updates);
  require_rank_at_least(indices, 1);
  const std::optional<int64_t> depth = indices->shape().back().constant();
  if (!depth) throw Unsupported("the last size of the indices must be constant");
  if (*depth > data->rank()) throw InvalidModel("{} cannot take {} coordinates", data->type.str(), *depth);
  const Shape outer(data->shape().begin(), data->shape().begin() + *depth);
  const Shape slice(data->shape().begin() + *depth, data->shape().end());
  Shape wanted(indices->shape().begin(), indices->shape().end() - 1);
  const Expr count = sym::product(wanted);
  wanted.insert(wanted.end(), slice.begin(), slice.end());
  ops::require_length(updates->rank(), std::ssize(wanted), "the updates' shape");
  for (size_t i = 0; i < wanted.size(); ++i)
    node.checks().require_equal(updates->shape()[i], wanted[i], "the sizes of the updates and their places");

  const Value tuples = with_shape(indices, {count, *depth});
  Value rows = *depth == 1 ? tuples : broadcast(ops::literal(DType::kI64, 0), {count, 1});
  for (int64_t i = 0; *depth > 1 && i < *depth; ++i) {
    // Looking a coordinate up among its axis's positions checks it.
    rows = rows * ops::size_value(DType::kI64, outer[i]) +
           ops::take(positions_along({outer[i]}, 0), section(tuples, 1, i, 1), 0);
  }
  const Value result = scatter_by(node, with_shape(data, {sym::product(outer), sym::product(slice)}), rows,
                                  with_shape(updates, {count, sym::product(slice)}), 0);
  return {with_shape(result, data->shape())};
}

constexpr auto kRows = std::to_array<Row>({
    {"Scatter", 9, scatter_elements},
    {"ScatterElements", 11, scatter_elements},
    {"ScatterND", 11, scatter_nd},
});

}  // namespace

std::span<const Row> scatter_rows() { return kRows; }

}  // namespace onefold::onnx
