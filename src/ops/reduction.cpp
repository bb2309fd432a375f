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

const graph::Op kSum{"sum", OpKind::kReduction, nullptr, expand_reduction<scalar::Op::kAdd>};
const graph::Op kMean{"mean", OpKind::kReduction, nullptr, expand_mean};
const graph::Op kProd{"prod", OpKind::kReduction, nullptr, expand_reduction<scalar::Op::kMultiply>};
const graph::Op kMax{"max", OpKind::kReduction, nullptr, expand_reduction<scalar::Op::kMaximum>};
const graph::Op kMin{"min", OpKind::kReduction, nullptr, expand_reduction<scalar::Op::kMinimum>};

Value reduce(const graph::Op& op, Value x, Ints axes, bool keepdims) {
  return make(op, {std::move(x)}, {{"axes", std::move(axes)}, {"keepdims", int64_t{keepdims}}});
}

}  // namespace onefold::ops
