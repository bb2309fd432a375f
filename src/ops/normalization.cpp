#include "ops/normalization.h"

#include "base/error.h"
#include "ops/broadcast.h"
#include "ops/elementwise.h"
#include "ops/rules.h"

namespace onefold::ops {
namespace {

using graph::Call;
using graph::OpKind;
using prim::map;
using enum scalar::Op;

Value reciprocal(const Value& x) { return map(kDivide, {literal(x->dtype(), 1), x}); }

Value root_with_epsilon(const Call& call, const Value& variance) {
  return map(kSqrt, {map(kAdd, {variance, literal(variance->dtype(), call.attrs.get<double>("epsilon"))})});
}

// The peak passes over NaN, which reaches each result through the sum.
template <scalar::Op kExpForm>
Value expand_softmax(Call& call) {
  require_inputs(call, 1);
  require_float(call.inputs[0]);
  const Value x = widened(call.inputs[0]);
  const Ints& axes = axes_of(call, x);
  const Value powers = map(kExpForm, {map_at(x->shape(), kSubtract, {x, prim::reduce(kLarger, x, axes)})});
  const Value result = map_at(x->shape(), kMultiply, {powers, reciprocal(prim::reduce(kAdd, powers, axes))});
  return converted(result, call.inputs[0]->dtype());
}

Value expand_log_softmax(Call& call) {
  require_inputs(call, 1);
  require_float(call.inputs[0]);
  const Value x = widened(call.inputs[0]);
  const Ints& axes = axes_of(call, x);
  const Value zero = literal(x->dtype(), 0);
  const Value shifted = map_at(x->shape(), kSubtract, {x, prim::reduce(kLarger, x, axes)});
  // The peak's own term, 1, is kept out of the sum, where it would swallow the small ones.
  const Value is_peak = map(kEqual, {shifted, zero});
  const Value others = prim::reduce(kAdd, map(kSelect, {is_peak, zero, map(kExp, {shifted})}), axes);
  const Value ties =
      map(kSubtract, {prim::reduce(kAdd, prim::convert(is_peak, x->dtype()), axes), literal(x->dtype(), 1)});
  const Value logarithm = map(kLog1p, {map(kAdd, {others, ties})});
  return converted(map_at(x->shape(), kSubtract, {shifted, logarithm}), call.inputs[0]->dtype());
}

Value expand_layer_norm(Call& call) {
  require_inputs(call, 3);
  require_float(call.inputs[0]);
  const Value x = widened(call.inputs[0]);
  const Shape& shape = x->shape();
  const Ints axes = range(axis_of(call, x), x->rank());
  const auto mean = [&](const Value& v) {
    return map(kDivide, {prim::reduce(kAdd, v, axes), reduced_count(x, axes)});
  };
  const auto parameter = [&](size_t position) {
    require_same_dtype(call.inputs[0], call.inputs[position]);
    require_broadcast(call, call.inputs[position]->shape(), shape);
    return widened(call.inputs[position]);
  };
  // Two passes: mean(x * x) - mean(x)^2 cancels when the mean is large.
  const Value centred = map_at(shape, kSubtract, {x, mean(x)});
  const Value variance = mean(map(kMultiply, {centred, centred}));
  const Value normal = map_at(shape, kMultiply, {centred, reciprocal(root_with_epsilon(call, variance))});
  const Value scaled = map_at(shape, kMultiply, {normal, parameter(1)});
  return converted(map_at(shape, kAdd, {scaled, parameter(2)}), call.inputs[0]->dtype());
}

Value expand_batch_norm(Call& call) {
  require_inputs(call, 5);
  require_float(call.inputs[0]);
  const Value x = widened(call.inputs[0]);
  const int64_t axis = axis_of(call, x);
  const auto parameter = [&](size_t position) {
    const Value& vector = call.inputs[position];
    require_float(vector);
    if (vector->rank() != 1) throw InvalidModel("input {} is {}, not a vector", position, vector->type.str());
    call.require_equal(vector->shape()[0], x->shape()[axis], "a parameter's length and the channel count");
    return converted(vector, x->dtype());
  };
  const auto spread = [&](const Value& vector) {
    return prim::view(vector, x->shape(), {sym::axes(x->shape())[axis]});
  };
  const Value gain = map(kDivide, {parameter(1), root_with_epsilon(call, parameter(4))});
  const Value scaled = map(kMultiply, {map(kSubtract, {x, spread(parameter(3))}), spread(gain)});
  return converted(map(kAdd, {scaled, spread(parameter(2))}), call.inputs[0]->dtype());
}

}  // namespace

const graph::Op kSoftmax{.name = "softmax",
                         .kind = OpKind::kNormalization,
                         .expand = expand_softmax<kExp>,
                         .signature = "x; axes: ints",
                         .summary = "exp(x) over its sum along the axes."};
const graph::Op kLogSoftmax{.name = "log_softmax",
                            .kind = OpKind::kNormalization,
                            .expand = expand_log_softmax,
                            .signature = "x; axes: ints",
                            .summary = "log(softmax(x)), without overflow."};
const graph::Op kFastSoftmax{.name = "fast_softmax",
                             .kind = OpKind::kNormalization,
                             .expand = expand_softmax<kFastExpNonpositive>,
                             .signature = "x; axes: ints",
                             .summary = "softmax, within 1e-4."};
const graph::Op kLayerNorm{
    .name = "layer_norm",
    .kind = OpKind::kNormalization,
    .expand = expand_layer_norm,
    .signature = "x, scale, bias; axis: int, epsilon: float = 1e-5",
    .summary = "(x - mean) / sqrt(variance + epsilon) * scale + bias, over the axes from `axis` on."};
const graph::Op kBatchNorm{
    .name = "batch_norm",
    .kind = OpKind::kBroadcast,
    .expand = expand_batch_norm,
    .signature = "x, scale, bias, mean, variance; axis: int = 1, epsilon: float = 1e-5",
    .summary = "(x - mean) / sqrt(variance + epsilon) * scale + bias, with vectors along `axis`."};

Value softmax(Value x, Ints axes) { return make(kSoftmax, {std::move(x)}, {{"axes", std::move(axes)}}); }

Value log_softmax(Value x, Ints axes) {
  return make(kLogSoftmax, {std::move(x)}, {{"axes", std::move(axes)}});
}

Value layer_norm(Value x, Value scale, Value bias, int64_t axis, double epsilon) {
  return make(kLayerNorm, {std::move(x), std::move(scale), std::move(bias)},
              {{"axis", axis}, {"epsilon", epsilon}});
}

Value batch_norm(Value x, Value scale, Value bias, Value mean, Value variance, int64_t axis, double epsilon) {
  return make(kBatchNorm,
              {std::move(x), std::move(scale), std::move(bias), std::move(mean), std::move(variance)},
              {{"axis", axis}, {"epsilon", epsilon}});
}

}  // namespace onefold::ops
