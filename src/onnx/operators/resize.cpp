// Resize and Upsample, one axis at a time. Coordinates and weights are small float64 tensors in the graph, so
// symbolic sizes need nothing special, and with constant sizes they fold away.
#include <algorithm>
#include <cmath>

#include "onnx/operators/common.h"
#include "ops/shape.h"

namespace onefold::onnx {
namespace {

using enum scalar::Op;

// Each in the order of its attribute's choices.
enum class Mode : uint8_t { kNearest, kLinear, kCubic };
enum class Coordinates : uint8_t {
  kHalfPixel,
  kSymmetric,
  kPytorch,
  kAlignCorners,
  kAsymmetric,
  kShifted,
  kCrop
};
enum class Rounding : uint8_t { kHalfDown, kHalfUp, kDown, kUp };

// Bounds the size of the graph: an antialiasing window has a gather for each tap.
constexpr int64_t kMaxReach = 64;

struct Method {
  Mode mode = Mode::kNearest;
  Coordinates coordinates = Coordinates::kAsymmetric;
  Rounding rounding = Rounding::kDown;
  double cubic_a = 0;
  bool exclude_outside = false;
  bool antialias = false;
  double outside_value = 0;
};

struct Axis {
  int64_t number = 0;
  Expr from;
  Expr to;
  std::optional<double> scale;  // If absent, to / from.
  double crop_start = 0;
  double crop_end = 1;

  std::optional<double> known_scale() const {
    if (scale || !from.is_constant() || !to.is_constant()) return scale;
    return static_cast<double>(to.offset()) / static_cast<double>(from.offset());
  }
};

Value real(const Expr& size) { return ops::size_value(DType::kF64, size); }

// Where in the input each position of the result lies. Multiplying before dividing keeps ties exact.
Value source_coordinates(const Axis& axis, Coordinates coordinates) {
  const Value i = positions_along({axis.to}, 0, DType::kF64);
  const Value from = real(axis.from);
  const Value to = real(axis.to);
  const auto unscaled = [&](const Value& x) { return axis.scale ? x / *axis.scale : x * from / to; };
  const auto unless_single = [&](const Value& x, const Value& single) {
    return ops::where(less(like(i, 1), to), x, single);
  };
  switch (coordinates) {
    case Coordinates::kHalfPixel:
      return unscaled(i + 0.5) - 0.5;
    case Coordinates::kSymmetric:
      return unscaled(i + 0.5) - 0.5 + (from - unscaled(to)) * 0.5;
    case Coordinates::kPytorch:
      return unless_single(unscaled(i + 0.5) - 0.5, like(i, 0));
    case Coordinates::kAlignCorners:
      return unless_single(i * (from - 1) / (to - 1), like(i, 0));
    case Coordinates::kAsymmetric:
      return unscaled(i);
    case Coordinates::kShifted:
      return unscaled(i + 0.5);
    default: {
      const Value span = (from - 1) * (axis.crop_end - axis.crop_start);
      return unless_single(i * span / (to - 1), span * 0.5) + (from - 1) * axis.crop_start;
    }
  }
}

Value clamped(const Value& position, const Axis& axis) {
  return ops::clip(position, like(position, 0), real(axis.from - 1));
}

Value read(const Value& x, const Axis& axis, const Value& position) {
  return ops::take(x, as_type(clamped(position, axis), DType::kI64), axis.number);
}

Value rounded(const Value& coordinate, Rounding rounding) {
  switch (rounding) {
    case Rounding::kHalfDown:
      return unary(kCeil, coordinate - 0.5);
    case Rounding::kHalfUp:
      return unary(kFloor, coordinate + 0.5);
    default:
      return unary(rounding == Rounding::kDown ? kFloor : kCeil, coordinate);
  }
}

// The usual upsampling by a whole factor only repeats each element, which a view can do. Null otherwise.
Value repeated(const Value& x, const Axis& axis, const Method& method) {
  const Expr factor = sym::floor_div(axis.to, axis.from);
  if (method.mode != Mode::kNearest || !factor.is_constant() || factor * axis.from != axis.to ||
      (axis.scale && *axis.scale != static_cast<double>(factor.offset()))) {
    return nullptr;
  }
  const bool centred = method.coordinates <= Coordinates::kPytorch && method.rounding <= Rounding::kHalfUp;
  if (!centred && (method.coordinates != Coordinates::kAsymmetric || method.rounding != Rounding::kDown))
    return nullptr;
  Shape shape = x->shape();
  shape[axis.number] = axis.to;
  Exprs index = sym::axes(shape);
  index[axis.number] = sym::floor_div(index[axis.number], factor);
  return ops::prim::view(x, std::move(shape), std::move(index));
}

Value filter(const Value& distance, const Method& method) {
  const Value d = unary(kAbs, distance);
  if (method.mode == Mode::kLinear) return ops::relu(like(d, 1) - d);
  const double a = method.cubic_a;
  const Value near = (d * (a + 2) - (a + 3)) * d * d + 1;
  const Value far = (((d - 5) * d + 8) * d - 4) * a;
  return ops::where(less(d, like(d, 1)), near, ops::where(less(d, like(d, 2)), far, like(d, 0)));
}

Value interpolated(Node& node, const Value& x, const Axis& axis, const Method& method,
                   const Value& coordinate) {
  const auto scale = method.antialias ? axis.known_scale() : 1;
  const double shrink = std::min(scale.value_or(0), 1.0);
  const double radius = method.mode == Mode::kLinear ? 1 : 2;
  if (!(radius <= shrink * kMaxReach)) {
    throw Unsupported("antialiasing needs a constant scale of at least {}", radius / kMaxReach);
  }
  const auto reach = static_cast<int64_t>(std::ceil(radius / shrink));
  Values positions;
  Values weights;
  Value total;
  for (int64_t tap = 1 - reach; tap <= reach; ++tap) {
    const Value position = unary(kFloor, coordinate) + static_cast<double>(tap);
    Value weight = filter((position - coordinate) * shrink, method);
    if (method.exclude_outside)
      weight = ops::where(equal(position, clamped(position, axis)), weight, like(weight, 0));
    total = total ? total + weight : weight;
    positions.push_back(position);
    weights.push_back(weight);
  }
  Value sum;
  for (size_t i = 0; i < weights.size(); ++i) {
    const Value weight = method.exclude_outside || method.antialias ? weights[i] / total : weights[i];
    const Value taps = read(x, axis, positions[i]);
    const Value term = taps * along_axis(node, as_type(weight, x->dtype()), taps, axis.number);
    sum = sum ? sum + term : term;
  }
  return sum;
}

Value resize_axis(Node& node, const Value& x, const Axis& axis, const Method& method) {
  const bool crops = axis.crop_start != 0 || axis.crop_end != 1;
  const bool shifts = method.coordinates == Coordinates::kShifted && method.rounding != Rounding::kDown &&
                      method.rounding != Rounding::kHalfDown;
  if (axis.to == axis.from && axis.scale.value_or(1) == 1 && !crops && !shifts) return x;
  if (Value view = repeated(x, axis, method)) return view;
  const Value coordinate = source_coordinates(axis, method.coordinates);
  Value y = method.mode == Mode::kNearest ? read(x, axis, rounded(coordinate, method.rounding))
                                          : interpolated(node, x, axis, method, coordinate);
  if (!crops) return y;
  const Value inside = equal(coordinate, clamped(coordinate, axis));
  return ops::where(along_axis(node, inside, y, axis.number), y, like(y, method.outside_value));
}

Values resize_axes(Node& node, const std::vector<Axis>& axes, const Method& method) {
  const Value& input = node.input(0);
  const bool blends = method.mode != Mode::kNearest;
  if (blends && !is_float(input->dtype())) throw Unsupported("only floats can be interpolated");
  Value x = blends ? widen(input) : input;
  for (const Axis& axis : axes) x = resize_axis(node, x, axis, method);
  return {as_type(x, input->dtype())};
}

Expr scaled_size(const Expr& size, double scale) {
  if (!(scale > 0) || !std::isfinite(scale)) throw InvalidModel("a scale must be positive, not {}", scale);
  const auto whole = [](double value) { return Number::from_double(DType::kI64, value).as_int(); };
  // The product is a float32, as in ONNX's shape inference: 10 * 0.7 is then 7.
  if (size.is_constant()) return whole(static_cast<float>(size.offset()) * static_cast<float>(scale));
  constexpr int64_t kDenominator = 256;
  if (static_cast<double>(whole(scale * kDenominator)) != scale * kDenominator) {
    throw Unsupported("the symbolic size {} cannot be scaled by {}: pin it", size.str(), scale);
  }
  return sym::floor_div(size * whole(scale * kDenominator), kDenominator);
}

std::vector<Axis> axes_by_scales(const Value& x, const Ints& numbers, const std::vector<double>& scales) {
  ops::require_length(scales.size(), std::ssize(numbers), "the list of scales");
  std::vector<Axis> axes;
  for (size_t i = 0; i < numbers.size(); ++i) {
    const Expr& from = x->shape()[numbers[i]];
    axes.push_back({numbers[i], from, scaled_size(from, scales[i]), scales[i]});
  }
  return axes;
}

std::vector<Axis> axes_by_sizes(Node& node, const Ints& numbers, const Exprs& sizes) {
  ops::require_length(sizes.size(), std::ssize(numbers), "the list of sizes");
  std::vector<Axis> axes;
  for (size_t i = 0; i < numbers.size(); ++i)
    axes.push_back({numbers[i], node.input(0)->shape()[numbers[i]], sizes[i]});
  const size_t policy = node.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (policy == 0) return axes;
  double common = policy == 1 ? INFINITY : 0;
  for (const Axis& axis : axes) {
    const auto scale = axis.known_scale();
    if (!scale) throw Unsupported("keep_aspect_ratio_policy needs constant sizes: pin them");
    common = policy == 1 ? std::min(common, *scale) : std::max(common, *scale);
  }
  for (Axis& axis : axes) {
    axis.scale = common;
    axis.to =
        Number::from_double(DType::kI64, (common * static_cast<double>(axis.from.offset())) + 0.5).as_int();
  }
  return axes;
}

// Upsample, and Resize of opset 10.
Values resize_plainly(Node& node, const std::vector<double>& scales) {
  const Value& x = node.input(0);
  const bool nearest = node.choice("mode", {"nearest", "linear", "bilinear"}) == 0;
  return resize_axes(node, axes_by_scales(x, ops::range(0, x->rank()), scales),
                     {.mode = nearest ? Mode::kNearest : Mode::kLinear});
}

Values upsample_by_attribute(Node& node) { return resize_plainly(node, node.reals("scales")); }

Values upsample(Node& node) { return resize_plainly(node, node.reals_input(1)); }

Method method_of(Node& node) {
  return {static_cast<Mode>(node.choice("mode", {"nearest", "linear", "cubic"})),
          static_cast<Coordinates>(
              node.choice("coordinate_transformation_mode",
                          {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                           "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"})),
          static_cast<Rounding>(
              node.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})),
          node.real("cubic_coeff_a", -0.75F),
          node.flag("exclude_outside"),
          node.flag("antialias"),
          node.real("extrapolation_value", 0)};
}

Values resize(Node& node) {
  // An empty tensor stands for an omitted input.
  const auto given = [&](size_t position) {
    return node.has_input(position) && node.input(position)->shape() != Shape{0};
  };
  const Value& x = node.input(0);
  const Method method = method_of(node);
  const Ints numbers = normal_axes(node.ints("axes", ops::range(0, x->rank())), x->rank());
  if (given(2) == given(3)) throw InvalidModel("it needs either scales or sizes");
  if (given(2)) node.ignore({"keep_aspect_ratio_policy"});
  std::vector<Axis> axes = given(2) ? axes_by_scales(x, numbers, node.reals_input(2))
                                    : axes_by_sizes(node, numbers, node.sizes_input(3));
  if (given(1) && method.coordinates == Coordinates::kCrop) {
    const std::vector<double> region = node.reals_input(1);
    ops::require_length(region.size(), 2 * std::ssize(axes), "the region");
    for (size_t i = 0; i < axes.size(); ++i) {
      axes[i].crop_start = region[i];
      axes[i].crop_end = region[axes.size() + i];
    }
  }
  return resize_axes(node, axes, method);
}

constexpr auto kRows = std::to_array<Row>({
    {"Resize", 10, upsample},
    {"Resize", 11, resize},
    {"Upsample", 7, upsample_by_attribute},
    {"Upsample", 9, upsample},
});

}  // namespace

std::span<const Row> resize_rows() { return kRows; }

}  // namespace onefold::onnx
