#include "ops/normalization.h"
#include "onnx/operators/common.h"

#include "onnx/element_type.h"
#include "ops/broadcast.h"
#include "ops/reduction.h"

namespace onefold::onnx {
namespace {

using enum scalar::Op;

constexpr float kEpsilon = 1e-5F;
constexpr float kSkipEpsilon = 1e-12F;

// Before opset 13 all axes from `axis` on were taken together.
Ints trailing_axes(Node& node, const Value& x) {
  return ops::range(normal_axis(node.integer("axis", 1), x->rank()), x->rank());
}

Ints one_axis(Node& node, const Value& x) { return {normal_axis(node.integer("axis", -1), x->rank())}; }

template <auto kAxes>
Values softmax(Node& node) {
  return {ops::softmax(node.input(0), kAxes(node, node.input(0)))};
}

template <auto kAxes>
Value log_softmax(Node& node, const Value& x) {
  return ops::log_softmax(x, kAxes(node, x));
}

Value mean(const Value& x, const Ints& axes) { return ops::reduce(ops::kMean, x, axes, true); }

// Statistics are taken in float32 at least, and in float64 if the node asks for that.
DType stash_type(Node& node) {
  return node.has("stash_type") ? dtype_of(node.integer("stash_type")) : DType::kF32;
}

Value stashed(Node& node, const Value& x) {
  return stash_type(node) == DType::kF64 ? as_type(x, DType::kF64) : x;
}

Value normalize(Node& node, const Value& input, const Value& scale, const Value& bias, int64_t axis,
                float epsilon = kEpsilon) {
  ops::require_float(input);
  const Value x = stashed(node, input);
  const Value result =
      ops::layer_norm(x, as_type(scale, x->dtype()), bias ? as_type(bias, x->dtype()) : like(x, 0), axis,
                      node.real("epsilon", epsilon));
  return as_type(result, input->dtype());
}

Values layer_normalization(Node& node) {
  const int64_t axis = normal_axis(node.integer("axis", -1), node.input(0)->rank());
  const Value y = normalize(node, node.input(0), node.input(1), node.optional_input(2), axis);
  if (node.output_count() == 1) return {y};
  const Value x = widen(stashed(node, node.input(0)));
  const Ints axes = ops::range(axis, x->rank());
  const Value centre = mean(x, axes);
  const Value centred = x - centre;
  const Value root = unary(kSqrt, mean(centred * centred, axes) + node.real("epsilon", kEpsilon));
  return {y, as_type(centre, stash_type(node)), as_type(1 / root, stash_type(node))};
}

Value normalize_by_rms(Node& node, const Value& input, const Value& scale, float epsilon) {
  const Value x = widen(stashed(node, input));
  ops::require_broadcast(node.checks(), scale->shape(), x->shape());
  const Ints axes = ops::range(normal_axis(node.integer("axis", -1), x->rank()), x->rank());
  const Value normal = x * (1 / unary(kSqrt, mean(x * x, axes) + node.real("epsilon", epsilon)));
  return as_type(normal * as_type(scale, x->dtype()), scale->dtype());
}

Values rms_normalization(Node& node) {
  return {normalize_by_rms(node, node.input(0), node.input(1), kEpsilon)};
}

// The input plus the skip connection and an optional bias. It is also output 3, for the next layer.
Value skip_sum(Node& node, size_t bias_position) {
  Value sum = widen(node.input(0)) + widen(node.input(1));
  if (node.has_input(bias_position)) sum = sum + widen(node.input(bias_position));
  return as_type(sum, node.input(0)->dtype());
}

Values skip_layer_normalization(Node& node) {
  const Value sum = skip_sum(node, 4);
  const Value y = normalize(node, sum, node.input(2), node.optional_input(3), sum->rank() - 1, kSkipEpsilon);
  return {y, nullptr, nullptr, sum};
}

Values skip_rms_normalization(Node& node) {
  const Value sum = skip_sum(node, 3);
  return {normalize_by_rms(node, sum, node.input(2), kSkipEpsilon), nullptr, nullptr, sum};
}

Values instance_normalization(Node& node) {
  const Value& x = node.input(0);
  require_rank_at_least(x, 3);
  return {
      normalize(node, x, along_axis(node, node.input(1), x, 1), along_axis(node, node.input(2), x, 1), 2)};
}

// Until opset 21 there was one scale and one bias for each group, not for each channel.
template <bool kByChannel>
Values group_normalization(Node& node) {
  const Value& x = node.input(0);
  require_rank_at_least(x, 2);
  const int64_t groups = node.integer("num_groups");
  if (groups < 1) throw InvalidModel("the number of groups must be positive, not {}", groups);
  Shape grouped = x->shape();
  grouped[1] = sym::floor_div(grouped[1], groups);
  grouped.insert(grouped.begin() + 1, groups);
  Shape parameters(x->rank(), 1);
  parameters[0] = groups;
  if (kByChannel) parameters[1] = grouped[2];
  const Value y = normalize(node, with_shape(x, grouped), with_shape(node.input(1), parameters),
                            with_shape(node.input(2), parameters), 2);
  return {with_shape(y, x->shape())};
}

Values batch_normalization(Node& node) {
  node.ignore({"is_test", "momentum"});
  if (node.flag("training_mode") || node.wants_output(1)) throw Unsupported("training mode is not supported");
  if (!node.flag("spatial", true)) throw Unsupported("spatial=0 is not supported");
  const Value& x = node.input(0);
  const Value y =
      ops::batch_norm(x->rank() == 1 ? with_shape(x, {x->shape()[0], 1}) : x, node.input(1), node.input(2),
                      node.input(3), node.input(4), 1, node.real("epsilon", kEpsilon));
  return {with_shape(y, x->shape())};
}

Value local_response_normalization(Node& node, const Value& x) {
  require_rank_at_least(x, 2);
  const int64_t size = node.integer("size");
  if (size < 1) throw InvalidModel("the size must be positive, not {}", size);
  Shape before(x->rank());
  Shape after(x->rank());
  before[1] = (size - 1) / 2;
  after[1] = size / 2;
  Shape shape = x->shape();
  shape.emplace_back(size);
  Exprs index = sym::axes(shape);
  index[1] = index[1] + index.back();
  index.pop_back();
  const Value neighbours = ops::prim::view(pad_or_crop(x, like(x, 0), before, after), shape, index);
  const Value squares = ops::reduce(ops::kSum, neighbours * neighbours, {x->rank()}, false);
  const Value base = squares * (node.real("alpha", 1e-4F) / static_cast<double>(size)) + node.real("bias", 1);
  return x / binary(kPower, base, like(x, node.real("beta", 0.75F)));
}

Value lp_normalization(Node& node, const Value& x) {
  const int64_t p = node.integer("p", 2);
  if (p != 1 && p != 2) throw InvalidModel("p must be 1 or 2, not {}", p);
  const Value total = ops::reduce(ops::kSum, p == 1 ? unary(kAbs, x) : x * x, one_axis(node, x), true);
  const Value norm = p == 1 ? total : unary(kSqrt, total);
  return ops::where(equal(norm, like(x, 0)), like(x, 0), x / norm);
}

Value mean_variance_normalization(Node& node, const Value& x) {
  const Ints axes = sorted_axes(node.ints("axes", Ints{0, 2, 3}), x->rank());
  const Value centred = x - mean(x, axes);
  return centred / (unary(kSqrt, mean(centred * centred, axes)) + node.real("epsilon", 1e-9F));
}

constexpr auto kRows = std::to_array<Row>({
    {"BatchNormalization", 1, batch_normalization},
    {"GroupNormalization", 18, group_normalization<false>},
    {"GroupNormalization", 21, group_normalization<true>},
    {"InstanceNormalization", 1, instance_normalization},
    {"LRN", 1, formula<local_response_normalization>},
    // Optimisers write it into models of any opset, though the standard has it from 17.
    {"LayerNormalization", 1, layer_normalization},
    {"LogSoftmax", 1, formula<log_softmax<trailing_axes>>},
    {"LogSoftmax", 13, formula<log_softmax<one_axis>>},
    {"LpNormalization", 1, formula<lp_normalization>},
    {"MeanVarianceNormalization", 9, formula<mean_variance_normalization>},
    {"RMSNormalization", 23, rms_normalization},
    // In the default domain, but in no standard opset.
    {"SimplifiedLayerNormalization", 1, rms_normalization},
    {"Softmax", 1, softmax<trailing_axes>},
    {"Softmax", 13, softmax<one_axis>},
    {"SkipLayerNormalization", 1, skip_layer_normalization, kMicrosoft},
    {"SkipSimplifiedLayerNormalization", 1, skip_rms_normalization, kMicrosoft},
});

}  // namespace

std::span<const Row> normalization_rows() { return kRows; }

}  // namespace onefold::onnx
