#include "ops/random.h"

#include <cmath>
#include <limits>
#include <numbers>

#include "base/error.h"
#include "base/random_keys.h"
#include "graph/structure.h"
#include "ops/elementwise.h"
#include "ops/rules.h"

namespace onefold::ops {
namespace {

using graph::Call;
using prim::map;
using enum scalar::Op;

graph::Type infer_key(Call& call) {
  require_inputs(call, 0);
  return graph::Type::tensor(DType::kU64, {});
}

Value word(uint64_t bits) {
  return graph::constant(Tensor::scalar(Number::from_int(DType::kU64, static_cast<int64_t>(bits))));
}

DType float_type(const Call& call) {
  const auto dtype = call.attrs.get<DType>("dtype");
  if (!is_float(dtype)) throw InvalidModel("expected a float type, not {}", name(dtype));
  return dtype;
}

// Element i takes number `step * i + first` of the key's stream. It keeps as many bits as `dtype` holds
// exactly, so that none rounds up to 1.
Value unit_interval(Call& call, DType dtype, int64_t step, int64_t first) {
  require_inputs(call, 1);
  const Value& key = call.inputs[0];
  if (key->dtype() != DType::kU64 || key->rank() != 0)
    throw InvalidModel("the key is {}, not a uint64 scalar", key->type.str());
  const Shape& shape = shape_of(call);
  const Value numbers = prim::iota(DType::kU64, shape, sym::flatten(sym::axes(shape), shape) * step + first);
  Value x = map(kAdd, {key, map(kMultiply, {numbers, word(kStreamStep)})});
  for (const auto& [shift, factor] : kMixRounds) {
    x = map(kXor, {x, map(kRightShift, {x, word(shift)})});
    if (factor != 1) x = map(kMultiply, {x, word(factor)});
  }
  const int narrow_digits = dtype == DType::kF16 ? 11 : 8;
  const int digits = dtype == DType::kF64 ? 53 : (dtype == DType::kF32 ? 24 : narrow_digits);
  // Through a signed type, which CPUs convert in one instruction.
  x = prim::convert(map(kRightShift, {x, word(64 - digits)}), digits > 32 ? DType::kI64 : DType::kI32);
  return map(kMultiply, {prim::convert(x, dtype), literal(dtype, std::ldexp(1, -digits))});
}

Value expand_uniform(Call& call) { return unit_interval(call, float_type(call), 1, 1); }

// The method of Box and Muller.
Value expand_normal(Call& call) {
  const DType dtype = float_type(call);
  const DType wide = is_half(dtype) ? DType::kF32 : dtype;
  const Value positive = map(kSubtract, {literal(wide, 1), unit_interval(call, wide, 2, 1)});
  const Value radius = map(kSqrt, {map(kMultiply, {map(kLog, {positive}), literal(wide, -2)})});
  const Value angle = map(kMultiply, {unit_interval(call, wide, 2, 2), literal(wide, 2 * std::numbers::pi)});
  return converted(map(kMultiply, {radius, map(kCos, {angle})}), dtype);
}

constexpr std::string_view kDrawSignature = "key; shape: sizes, dtype: dtype = float32";

}  // namespace

const graph::Op kRandomKey{
    .name = "random_key",
    .infer = infer_key,
    .effect = true,
    .signature = "; seed: int = -1",
    .summary = "A new uint64 key. With a seed of 0 or more, each run draws the same series of keys."};
const graph::Op kRandomUniform{.name = "random_uniform",
                               .kind = graph::OpKind::kInjective,
                               .expand = expand_uniform,
                               .signature = kDrawSignature,
                               .summary = "Numbers in [0, 1) that follow from the key."};
const graph::Op kRandomNormal{.name = "random_normal",
                              .kind = graph::OpKind::kInjective,
                              .expand = expand_normal,
                              .signature = kDrawSignature,
                              .summary = "Standard normal numbers that follow from the key."};

Value random_key(std::optional<int64_t> seed) {
  // A negative attribute means none, so a seed loses its sign bit.
  return make(kRandomKey, {}, {{"seed", seed ? *seed & std::numeric_limits<int64_t>::max() : int64_t{-1}}});
}

Value random_uniform(Value key, DType dtype, Shape shape) {
  return make(kRandomUniform, {std::move(key)}, {{"dtype", dtype}, {"shape", std::move(shape)}});
}

Value random_normal(Value key, DType dtype, Shape shape) {
  return make(kRandomNormal, {std::move(key)}, {{"dtype", dtype}, {"shape", std::move(shape)}});
}

graph::Module with_seed(graph::Module module, int64_t seed) {
  const graph::RewriteFunction seeded = [&](const graph::FunctionPtr& function) {
    return graph::transform(function, [&](const Value&, const Value& node) {
      if (node->is(kRandomKey) && node->attrs.get<int64_t>("seed") < 0) return random_key(seed);
      return graph::with_functions(node, seeded);
    });
  };
  for (auto& [name, function] : module.functions) function = seeded(function);
  return module;
}

}  // namespace onefold::ops
