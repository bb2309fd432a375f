// Reductions, global pools, and the position of an extreme.
#include "ops/reduction.h"

#include <algorithm>
#include <cmath>

#include "onnx/operators/common.h"
#include "onnx/run_time_axes.h"
#include "onnx/run_time_sizes.h"

namespace onefold::onnx {
namespace {

using enum scalar::Op;

// The result may be of a wider type than x.
using Reduction = Value (*)(const Value& x, const Ints& axes, bool keepdims);

template <const graph::Op& kOp>
Value plain(const Value& x, const Ints& axes, bool keepdims) {
  return axes.empty() ? x : ops::reduce(kOp, x, axes, keepdims);
}

constexpr Reduction kSum = plain<ops::kSum>;

Value as_real(const Value& x) { return is_float(x->dtype()) ? widen(x) : as_type(x, DType::kF64); }

Value l1(const Value& x, const Ints& axes, bool keepdims) { return kSum(unary(kAbs, x), axes, keepdims); }

Value sum_square(const Value& x, const Ints& axes, bool keepdims) {
  const Value wide = widen(x);
  return kSum(wide * wide, axes, keepdims);
}

Value l2(const Value& x, const Ints& axes, bool keepdims) {
  return unary(kSqrt, sum_square(as_real(x), axes, keepdims));
}

Value log_sum(const Value& x, const Ints& axes, bool keepdims) {
  return unary(kLog, kSum(as_real(x), axes, keepdims));
}

// Shifts by the maximum, so that exp cannot overflow, unless that is infinite.
Value log_sum_exp(const Value& input, const Ints& axes, bool keepdims) {
  const Value x = as_real(input);
  const Value peak = plain<ops::kMax>(x, axes, true);
  const Value shift = ops::where(less(unary(kAbs, peak), like(x, INFINITY)), peak, like(x, 0));
  const Value total = log_sum(unary(kExp, x - shift), axes, keepdims);
  return total + with_shape(shift, total->shape());
}

Values reduce_over(Node& node, Reduction reduction, Ints axes) {
  const Value& x = node.input(0);
  const bool none_means_all = !node.flag("noop_with_empty_axes");
  if (axes.empty() && none_means_all) axes = ops::range(0, x->rank());
  return {as_type(reduction(x, sorted_axes(std::move(axes), x->rank()), node.flag("keepdims", true)),
                  x->dtype())};
}

// Each axis is seen twice, once among those that stay and once among those that are reduced. One of the two
// has size 1.
Values reduce_at_run_time(Node& node, Reduction reduction) {
  node.ignore({"noop_with_empty_axes"});
  const Value& x = node.input(0);
  const RunTimeAxes axes(node, 1, x->rank());
  const Value sizes = as_list(x->shape());
  Shape both = read_sizes(ops::where(axes.chosen(), like(sizes, 1), sizes));
  std::ranges::copy(read_sizes(ops::where(axes.chosen(), sizes, like(sizes, 1))), std::back_inserter(both));
  const Exprs at = sym::axes(both);
  Exprs index(x->rank());
  for (int64_t i = 0; i < x->rank(); ++i) index[i] = at[i] + at[x->rank() + i];
  const Value seen = ops::prim::view(x, std::move(both), std::move(index));
  const Value y = as_type(reduction(seen, ops::range(x->rank(), seen->rank()), false), x->dtype());
  return {node.flag("keepdims", true) ? y : with_shape(y, axes.remove_from(x->shape()))};
}

template <Reduction kReduction>
Values by_attribute(Node& node) {
  return reduce_over(node, kReduction, node.ints("axes", Ints()));
}

template <Reduction kReduction>
Values by_input(Node& node) {
  if (!node.is_constant(1)) return reduce_at_run_time(node, kReduction);
  return reduce_over(node, kReduction, node.has_input(1) ? node.ints_input(1) : Ints());
}

template <Reduction kReduction>
Values global_pool(Node& node) {
  const Value& x = node.input(0);
  require_rank_at_least(x, 2);
  return {kReduction(x, ops::range(2, x->rank()), true)};
}

Value global_lp_pool(Node& node, const Value& x) {
  require_rank_at_least(x, 2);
  const auto p = static_cast<double>(node.integer("p", 2));
  const Value total = kSum(binary(kPower, unary(kAbs, x), like(x, p)), ops::range(2, x->rank()), true);
  return binary(kPower, total, like(x, 1 / p));
}

// The first or last position along an axis at which x has its extreme. As in NumPy, NaN is the extreme.
Value position_of(Node& node, const graph::Op& extreme, const Value& x, int64_t axis, bool last,
                  bool keepdims) {
  node.checks().require_nonnegative(x->shape()[axis] - 1, "the size of the searched axis less 1");
  Value found = equal(x, ops::reduce(extreme, x, {axis}, true));
  if (is_float(x->dtype())) found = binary(kOr, found, is_nan(x));
  const Value positions = positions_along(x->shape(), axis);
  const Value candidates = ops::where(found, positions, like(positions, last ? -INFINITY : INFINITY));
  return ops::reduce(last ? ops::kMax : ops::kMin, candidates, {axis}, keepdims);
}

template <const graph::Op& kExtreme>
Values arg_extreme(Node& node) {
  const Value& x = node.input(0);
  const int64_t axis = normal_axis(node.integer("axis", 0), x->rank());
  return {position_of(node, kExtreme, x, axis, node.flag("select_last_index"), node.flag("keepdims", true))};
}

Value mark_maximum(Node& node, const Value& x, int64_t axis) {
  const Value first = position_of(node, ops::kMax, x, axis, false, true);
  return as_type(equal(positions_along(x->shape(), axis), first), x->dtype());
}

// Before opset 13 all axes from `axis` on were taken together.
Values hardmax_of_rows(Node& node) {
  const Value& x = node.input(0);
  const int64_t axis = normal_axis(node.integer("axis", 1), x->rank());
  Shape rows(x->shape().begin(), x->shape().begin() + axis);
  rows.push_back(sym::product({x->shape().begin() + axis, x->shape().end()}));
  return {with_shape(mark_maximum(node, with_shape(x, std::move(rows)), axis), x->shape())};
}

Values hardmax(Node& node) {
  return {mark_maximum(node, node.input(0), normal_axis(node.integer("axis", -1), node.input(0)->rank()))};
}

constexpr auto kRows = std::to_array<Row>({
    {"ArgMax", 1, arg_extreme<ops::kMax>},
    {"ArgMin", 1, arg_extreme<ops::kMin>},
    {"GlobalAveragePool", 1, global_pool<plain<ops::kMean>>},
    {"GlobalLpPool", 2, formula<global_lp_pool>},
    {"GlobalMaxPool", 1, global_pool<plain<ops::kMax>>},
    {"Hardmax", 1, hardmax_of_rows},
    {"Hardmax", 13, hardmax},
    {"ReduceL1", 1, by_attribute<l1>},
    {"ReduceL1", 18, by_input<l1>},
    {"ReduceL2", 1, by_attribute<l2>},
    {"ReduceL2", 18, by_input<l2>},
    {"ReduceLogSum", 1, by_attribute<log_sum>},
    {"ReduceLogSum", 18, by_input<log_sum>},
    {"ReduceLogSumExp", 1, by_attribute<log_sum_exp>},
    {"ReduceLogSumExp", 18, by_input<log_sum_exp>},
    {"ReduceMax", 1, by_attribute<plain<ops::kMax>>},
    {"ReduceMax", 18, by_input<plain<ops::kMax>>},
    {"ReduceMean", 1, by_attribute<plain<ops::kMean>>},
    {"ReduceMean", 18, by_input<plain<ops::kMean>>},
    {"ReduceMin", 1, by_attribute<plain<ops::kMin>>},
    {"ReduceMin", 18, by_input<plain<ops::kMin>>},
    {"ReduceProd", 1, by_attribute<plain<ops::kProd>>},
    {"ReduceProd", 18, by_input<plain<ops::kProd>>},
    {"ReduceSum", 1, by_attribute<kSum>},
    {"ReduceSum", 13, by_input<kSum>},
    {"ReduceSumSquare", 1, by_attribute<sum_square>},
    {"ReduceSumSquare", 18, by_input<sum_square>},
});

}  // namespace

std::span<const Row> reduction_rows() { return kRows; }

}  // namespace onefold::onnx
