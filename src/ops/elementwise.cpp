#include "ops/elementwise.h"

#include <array>
#include <numbers>

#include "base/error.h"
#include "graph/structure.h"
#include "ops/broadcast.h"
#include "ops/rules.h"

namespace onefold::ops {
namespace {

using graph::Call;
using graph::OpKind;
using prim::map;
using enum scalar::Op;

constexpr size_t kScalarOps = static_cast<size_t>(kSelect) + 1;

Value expand_scalar_op(Call& call, scalar::Op op) {
  Shape shape;
  for (size_t i = 0; i < call.inputs.size(); ++i)
    shape = broadcast_shapes(call, shape, call.tensor(i)->shape());
  return map_at(shape, op, call.inputs);
}

std::string_view summary_of(const scalar::OpInfo& row) {
  if (row.op == kLarger) return "where(b > a, b, a): a maximum that does not test for NaN.";
  if (row.op == kSigmoid) return "1 / (1 + exp(-x)).";
  if (row.op == kNormalCdf) return "(1 + erf(x / sqrt(2))) / 2.";
  if (row.op == kFastExpNonpositive) return "fast_exp, for operands that are known not to be positive.";
  if (scalar::exact_form(row.op) != row.op) return "Element by element, within 1e-4.";
  return row.arity == 1 ? "Element by element." : "Element by element, with NumPy's broadcasting.";
}

graph::Op named_after(scalar::Op op, Value (*expand)(Call&)) {
  const scalar::OpInfo& row = scalar::info(op);
  constexpr auto kInputs = std::to_array<std::string_view>({"x", "a, b", "condition, a, b"});
  return {.name = row.name,
          .kind = row.arity == 1 ? OpKind::kElementwise : OpKind::kBroadcast,
          .expand = expand,
          .commutative = row.commutative,
          .signature = kInputs.at(row.arity - 1),
          .summary = summary_of(row)};
}

template <size_t... kOps>
std::array<graph::Op, kScalarOps> make_table(std::index_sequence<kOps...> /*ops*/) {
  return {
      named_after(scalar::Op{kOps}, [](Call& call) { return expand_scalar_op(call, scalar::Op{kOps}); })...};
}

Value expand_cast(Call& call) {
  require_inputs(call, 1);
  return prim::convert(call.inputs[0], call.attrs.get<DType>("dtype"));
}

Value expand_relu(Call& call) {
  require_inputs(call, 1);
  return map(kMaximum, {call.inputs[0], literal(call.inputs[0]->dtype(), 0)});
}

Value expand_clip(Call& call) {
  require_inputs(call, 3);
  if (call.inputs[1]->rank() != 0 || call.inputs[2]->rank() != 0) {
    throw InvalidModel("the bounds must have rank 0");
  }
  return map(kMinimum, {map(kMaximum, {call.inputs[0], call.inputs[1]}), call.inputs[2]});
}

Value float_operand(const Call& call) {
  require_inputs(call, 1);
  require_float(call.inputs[0]);
  return widened(call.inputs[0]);
}

Value expand_fast_sigmoid(Call& call) {
  const Value x = float_operand(call);
  const Value one = literal(x->dtype(), 1);
  const Value result = map(kDivide, {one, map(kAdd, {map(kFastExp, {map(kNegative, {x})}), one})});
  return converted(result, call.inputs[0]->dtype());
}

Value times(const Value& x, double factor) { return map(kMultiply, {x, literal(x->dtype(), factor)}); }
Value plus(const Value& x, double term) { return map(kAdd, {x, literal(x->dtype(), term)}); }

// factor * sqrt(2 / pi) * (x + 0.044715 x^3)
Value gelu_cubic(const Value& x, double factor) {
  const double slope = factor * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return map(kMultiply, {x, plus(times(map(kMultiply, {x, x}), slope * 0.044715), slope)});
}

// (1 + tanh(u)) / 2 is sigmoid(2 u).
Value expand_gelu(Call& call) {
  const Value x = float_operand(call);
  const Value share = call.attrs.flag("tanh") ? map(kSigmoid, {gelu_cubic(x, 2)}) : map(kNormalCdf, {x});
  return converted(map(kMultiply, {x, share}), call.inputs[0]->dtype());
}

Value expand_fast_gelu(Call& call) {
  const Value x = float_operand(call);
  const Value curve = call.attrs.flag("tanh") ? map(kFastTanh, {gelu_cubic(x, 1)})
                                              : map(kFastErf, {times(x, std::numbers::sqrt2 / 2)});
  return converted(map(kMultiply, {times(x, 0.5), plus(curve, 1)}), call.inputs[0]->dtype());
}

Value expand_bias_add(Call& call) {
  require_inputs(call, 2);
  const Value& x = call.inputs[0];
  const Value& bias = call.inputs[1];
  const int64_t axis = axis_of(call, x);
  if (bias->rank() != 1) throw InvalidModel("the bias is {}, not a vector", bias->type.str());
  call.require_equal(bias->shape()[0], x->shape()[axis], "the bias's length and the channel count");
  return map(kAdd, {x, prim::view(bias, x->shape(), {sym::axes(x->shape())[axis]})});
}

Value expand_dropout(Call& call) {
  require_inputs(call, 1);
  const double rate = call.attrs.get<double>("rate");
  if (rate >= 0 && rate < 1) return prim::convert(call.inputs[0], call.inputs[0]->dtype());
  throw InvalidModel("the rate must be at least 0 and below 1, not {}", rate);
}

}  // namespace

const graph::Op kCast{
    .name = "cast",
    .kind = OpKind::kElementwise,
    .expand = expand_cast,
    .signature = "x; dtype: dtype",
    .summary = "Converts each element. Floats become integers by truncation and saturate; integers wrap."};
const graph::Op kRelu{.name = "relu",
                      .kind = OpKind::kElementwise,
                      .expand = expand_relu,
                      .signature = "x",
                      .summary = "maximum(x, 0)."};
const graph::Op kClip{.name = "clip",
                      .kind = OpKind::kElementwise,
                      .expand = expand_clip,
                      .signature = "x, low, high",
                      .summary = "minimum(maximum(x, low), high), with bounds of rank 0."};
const graph::Op kGelu{.name = "gelu",
                      .kind = OpKind::kElementwise,
                      .expand = expand_gelu,
                      .signature = "x; tanh: flag = false",
                      .summary = "x / 2 * (1 + erf(x / sqrt(2))), or its usual approximation by tanh."};
const graph::Op kFastSigmoid{.name = "fast_sigmoid",
                             .kind = OpKind::kElementwise,
                             .expand = expand_fast_sigmoid,
                             .signature = "x",
                             .summary = "sigmoid, within 1e-4."};
const graph::Op kFastGelu{.name = "fast_gelu",
                          .kind = OpKind::kElementwise,
                          .expand = expand_fast_gelu,
                          .signature = "x; tanh: flag = false",
                          .summary = "gelu, within 1e-4."};
const graph::Op kBiasAdd{.name = "bias_add",
                         .kind = OpKind::kBroadcast,
                         .expand = expand_bias_add,
                         .signature = "x, bias; axis: int = 1",
                         .summary = "x + bias, where bias is a vector along `axis`."};
const graph::Op kDropout{.name = "dropout",
                         .kind = OpKind::kElementwise,
                         .expand = expand_dropout,
                         .signature = "x; rate: float = 0.5",
                         .summary = "x itself, as at inference."};

const graph::Op& elementwise_op(scalar::Op op) {
  static const auto table = make_table(std::make_index_sequence<kScalarOps>());
  return table.at(static_cast<size_t>(op));
}

std::optional<scalar::Op> as_scalar_op(const graph::Op& op) {
  const auto found = scalar::find_op(op.name);
  return found && &elementwise_op(*found) == &op ? found : std::nullopt;
}

Value apply(scalar::Op op, Values operands) { return make(elementwise_op(op), std::move(operands)); }

Value literal(DType dtype, double value) {
  return graph::constant(Tensor::scalar(Number::from_double(dtype, value)));
}

Value cast(Value x, DType dtype) { return make(kCast, {std::move(x)}, {{"dtype", dtype}}); }

Value relu(Value x) { return make(kRelu, {std::move(x)}); }

Value clip(Value x, Value low, Value high) {
  return make(kClip, {std::move(x), std::move(low), std::move(high)});
}

Value sigmoid(Value x) { return ops::apply(kSigmoid, {std::move(x)}); }

Value gelu(Value x, bool by_tanh) { return make(kGelu, {std::move(x)}, {{"tanh", int64_t{by_tanh}}}); }

Value bias_add(Value x, Value bias, int64_t axis) {
  return make(kBiasAdd, {std::move(x), std::move(bias)}, {{"axis", axis}});
}

Value dropout(Value x, double rate) { return make(kDropout, {std::move(x)}, {{"rate", rate}}); }

}  // namespace onefold::ops
