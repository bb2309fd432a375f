// First the normalization itself is raised, with a scale of 1 and a bias of -0, which change nothing. It then
// takes in the multiplication and the addition that follow it.
#include <algorithm>
#include <cmath>

#include "ops/normalization.h"
#include "ops/reduction.h"
#include "passes/raise/rules.h"

namespace onefold::passes {
namespace {

using enum scalar::Op;
using pattern::call;

bool is_over_last_axes(const Value& mean) {
  const Ints& axes = mean->attrs.get<Ints>("axes");
  return mean->attrs.flag("keepdims") && !axes.empty() && axes.front() == mean->rank() - std::ssize(axes);
}

// Anything else, such as a residual, is better left to an epilogue.
bool is_parameter_of(const Value& operand, const Value& x, int64_t axis) {
  Shape row = x->shape();
  std::fill_n(row.begin(), axis, 1);
  return broadcasts_plainly(operand->shape(), row);
}

Value raise_normalization(const Match& match, const Uses& uses) {
  const Value& x = match["x"];
  const Ints& axes = match["mean"]->attrs.get<Ints>("axes");
  const double epsilon = match["epsilon"] ? scalar_value(match["epsilon"]) : 0;
  const Value scale = match["scale"] ? match["scale"] : ops::literal(DType::kF32, 1);
  if (match["variance"]->attrs.get<Ints>("axes") != axes || match.root()->type != x->type ||
      !std::isfinite(epsilon) || !is_parameter_of(scale, x, axes.front()) ||
      !uses.only_feed(match.calls(), match.root()))
    return nullptr;
  return ops::layer_norm(x, scale, ops::literal(DType::kF32, -0.0), axes.front(), epsilon);
}

Value take_operand(const Match& match, const Uses& uses, size_t position) {
  const Value& norm = match["norm"];
  if (uses.count(norm) != 1 || !is_parameter_of(match["operand"], norm, norm->attrs.get<int64_t>("axis")))
    return nullptr;
  Values inputs = norm->inputs;
  inputs[position] = match["operand"];
  return graph::make(ops::kLayerNorm, std::move(inputs), norm->attrs);
}

Pattern normalization() {
  const Pattern x = any("x").with_dtype(DType::kF32);
  const Pattern mean = call(ops::kMean, {x}).where(is_over_last_axes).as("mean");
  const Pattern centred = map_of(kSubtract, {x, mean});
  const Pattern square =
      either({map_of(kMultiply, {centred, centred}), map_of(kPower, {centred, pattern::scalar(2)})});
  const Pattern variance = call(ops::kMean, {square}).where(is_over_last_axes).as("variance");
  const Pattern padded =
      pattern::optional(ops::elementwise_op(kAdd), variance, {pattern::scalar().as("epsilon")});
  const Pattern deviation = map_of(kSqrt, {padded});
  const Pattern reciprocal = either(
      {map_of(kDivide, {pattern::scalar(1), deviation}), map_of(kPower, {padded, pattern::scalar(-0.5)})});
  const Pattern scale = any("scale");
  const Pattern numerator = either({centred, map_of(kMultiply, {centred, scale})});
  const Pattern factor =
      either({map_of(kMultiply, {reciprocal, scale}), map_of(kDivide, {scale, deviation})});
  return either({map_of(kDivide, {numerator, deviation}), map_of(kMultiply, {numerator, reciprocal}),
                 map_of(kMultiply, {centred, factor})});
}

}  // namespace

Rules layer_norm_rules() {
  const auto unbiased = [](const Pattern& scale) {
    return call(ops::kLayerNorm, {any(), scale, pattern::scalar(-0.0)}).with_dtype(DType::kF32).as("norm");
  };
  return {
      {"layer norm", normalization(), raise_normalization},
      {"scale of layer norm", map_of(kMultiply, {unbiased(pattern::scalar(1)), any("operand")}),
       [](const Match& match, const Uses& uses) { return take_operand(match, uses, 1); }},
      {"bias of layer norm", map_of(kAdd, {unbiased(any()), any("operand")}),
       [](const Match& match, const Uses& uses) { return take_operand(match, uses, 2); }},
  };
}

}  // namespace onefold::passes
