#include "ops/reduction.h"

#include <ranges>

#include "ops/rules.h"

namespace onefold::ops {
namespace {

using graph::Call;
using graph::OpKind;

Value drop_axes_unless_kept(const Call& call, const Value& reduced) {
  if (call.attrs.flag("keepdims")) return reduced;
  Shape shape = reduced->shape();
  for (const int64_t axis : call.attrs.get<Ints>("axes") | std::views::reverse)
    shape.erase(shape.begin() + axis);
  return reshaped(reduced, shape);
}

template <scalar::Op kOp>
Value expand_reduction(Call& call) {
  require_inputs(call, 1);
  return drop_axes_unless_kept(call, prim::reduce(kOp, call.inputs[0], call.attrs.get<Ints>("axes")));
}

Value expand_mean(Call& call) {
  require_inputs(call, 1);
  const Value x = widened(call.inputs[0]);
  const Ints& axes = axes_of(call, x);
  const Value mean =
      prim::map(scalar::Op::kDivide, {prim::reduce(scalar::Op::kAdd, x, axes), reduced_count(x, axes)});
  return drop_axes_unless_kept(call, converted(mean, call.inputs[0]->dtype()));
}

}  // namespace

const graph::Op kSum{.name = "sum",
                     .kind = OpKind::kReduction,
                     .expand = expand_reduction<scalar::Op::kAdd>,
                     .signature = "x; axes: ints, keepdims: flag = false",
                     .summary = "The sum over the axes, which are in rising order."};
const graph::Op kMean{.name = "mean",
                      .kind = OpKind::kReduction,
                      .expand = expand_mean,
                      .signature = "x; axes: ints, keepdims: flag = false",
                      .summary = "The mean over the axes, which are in rising order."};
const graph::Op kProd{.name = "prod",
                      .kind = OpKind::kReduction,
                      .expand = expand_reduction<scalar::Op::kMultiply>,
                      .signature = "x; axes: ints, keepdims: flag = false",
                      .summary = "The product over the axes, which are in rising order."};
const graph::Op kMax{.name = "max",
                     .kind = OpKind::kReduction,
                     .expand = expand_reduction<scalar::Op::kMaximum>,
                     .signature = "x; axes: ints, keepdims: flag = false",
                     .summary = "The largest element over the axes, which are in rising order."};
const graph::Op kMin{.name = "min",
                     .kind = OpKind::kReduction,
                     .expand = expand_reduction<scalar::Op::kMinimum>,
                     .signature = "x; axes: ints, keepdims: flag = false",
                     .summary = "The smallest element over the axes, which are in rising order."};

Value reduce(const graph::Op& op, Value x, Ints axes, bool keepdims) {
  return make(op, {std::move(x)}, {{"axes", std::move(axes)}, {"keepdims", int64_t{keepdims}}});
}

}  // namespace onefold::ops
