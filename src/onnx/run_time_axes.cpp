#include "onnx/run_time_axes.h"

#include "graph/effects.h"
#include "graph/trace.h"
#include "onnx/operators/common.h"
#include "onnx/run_time_sizes.h"

namespace onefold::onnx {
namespace {

using enum scalar::Op;

Value from_end_if_negative(const Value& axes, int64_t rank) {
  return ops::where(less(axes, like(axes, 0)), axes + static_cast<double>(rank), axes);
}

Value as_column(const Value& vector) { return with_shape(vector, {vector->shape()[0], 1}); }

// Along `axis` of a matrix of flags, the one of `values` whose flag is set, or else 0.
Value flagged(const Value& flags, const Value& values, int64_t axis) {
  return with_shape(ops::prim::reduce(kAdd, ops::where(flags, values, like(values, 0)), {axis}),
                    {flags->shape()[1 - axis]});
}

}  // namespace

RunTimeAxes::RunTimeAxes(Node& node, size_t position, int64_t rank) : rank_(rank) {
  const Value axes = as_list(node.input(position));
  count_ = axes->shape()[0].offset();
  if (count_ > rank) throw InvalidModel("{} axes are too many for rank {}", count_, rank);
  matches_ = equal(as_column(from_end_if_negative(axes, rank)), positions_along({rank}, 0));
  const Expr distinct = read_sizes(ops::prim::reduce(kAdd, as_type(chosen(), DType::kI64), {0}))[0];
  node.checks().checks.push_back(
      {distinct - count_, fmt::format("an axis is repeated, or out of range for rank {}", rank)});
}

Value RunTimeAxes::chosen() const { return with_shape(ops::prim::reduce(kOr, matches_, {0}), {rank_}); }

Value RunTimeAxes::spread(const Value& list, const Value& otherwise) const {
  ops::require_length(list->shape()[0].offset(), count_, "a list with an entry for each axis");
  return ops::where(chosen(), flagged(matches_, as_column(list), 0), otherwise);
}

Value RunTimeAxes::others() const {
  const Value is_other = unary(kNot, chosen());
  const Value axes = positions_along({rank_}, 0);
  const Value earlier = flagged(less(as_column(axes), axes), as_column(as_type(is_other, DType::kI64)), 0);
  return binary(kAnd, is_other, equal(as_column(positions_along({rank_ - count_}, 0)), earlier));
}

Shape RunTimeAxes::remove_from(const Shape& shape) const {
  return count_ == rank_ ? Shape() : read_sizes(flagged(others(), as_list(shape), 1));
}

Shape RunTimeAxes::insert_into(const Shape& shape) const {
  if (shape.empty()) return Shape(rank_, 1);
  const Value sizes = flagged(others(), as_column(as_list(shape)), 0);
  return read_sizes(ops::where(chosen(), like(sizes, 1), sizes));
}

Value with_any_axis(Node& node, size_t position, int64_t rank,
                    const std::function<Value(int64_t axis)>& build) {
  if (node.is_constant(position))
    return build(normal_axis(only(node.ints_input(position), "the axis"), rank));
  // What one choice requires of the sizes must hold only in its own branch.
  const auto build_apart = [&](int64_t axis) {
    std::vector<graph::Check>& checks = node.checks().checks;
    const size_t earlier = checks.size();
    Value result = build(axis);
    for (const graph::Check& check : std::span(checks).subspan(earlier)) graph::EffectLog::record(check);
    checks.resize(earlier);
    return result;
  };
  Ints choices;
  for (int64_t axis = 0; axis < rank; ++axis) {
    try {
      const graph::EffectLog trial;
      build_apart(axis);
      choices.push_back(axis);
    } catch (const InvalidModel&) {
      if (choices.empty() && axis + 1 == rank) throw;
    }
  }
  if (choices.empty()) throw InvalidModel("a scalar has no axis");

  const Value axis = from_end_if_negative(with_shape(as_list(node.input(position)), {}), rank);
  const Value matches = equal(axis, as_list(Exprs(choices.begin(), choices.end())));
  const Expr found = read_sizes(ops::prim::reduce(kAdd, as_type(matches, DType::kI64), {0}))[0];
  node.checks().checks.push_back({found - 1, fmt::format("the axis must be one of {}", to_string(choices))});
  const std::function<Value(size_t)> from = [&](size_t n) {
    const auto this_one = [&] { return build_apart(choices[n]); };
    if (n + 1 == choices.size()) return this_one();
    return graph::if_then_else(equal(axis, like(axis, static_cast<double>(choices[n]))), this_one,
                               [&] { return from(n + 1); });
  };
  return from(0);
}

}  // namespace onefold::onnx
