#include "onnx/operators/cast.h"

#include <cmath>

#include "base/narrow.h"
#include "onnx/element_type.h"

namespace onefold::onnx {
namespace {

using enum scalar::Op;
using ops::prim::bitcast;

Value byte(int value) { return ops::literal(DType::kU8, value); }

// In the order of the attribute's choices.
enum class Rounding : uint8_t { kUp, kDown, kNearest };

// Our own conversion rounds up, and saturates.
Value power_of_two_bits(const Value& x, Rounding rounding, bool saturates) {
  const NarrowFloat& format = narrow_float(DType::kF8E8M0);
  const Value size = unary(kAbs, x);
  const Value above = as_type(x, DType::kF8E8M0);
  Value bits = bitcast(above, DType::kU8);
  if (rounding != Rounding::kUp) {
    const Value is_far = less(size, as_type(above, x->dtype()) * (rounding == Rounding::kDown ? 1 : 0.75));
    bits = ops::where(is_far, binary(kMaximum, bits, byte(1)) - 1, bits);
  }
  if (saturates) return bits;
  const Value inside = ops::clip(size, like(x, format.value_of(0)), like(x, format.value_of(format.largest)));
  return ops::where(equal(size, inside), bits, byte(format.nan.value_or(0)));
}

// What rounds to more than the largest number becomes an infinity, or else NaN.
Value overflowing_bits(const Value& x, DType dtype) {
  const NarrowFloat& format = narrow_float(dtype);
  const double largest = format.value_of(format.largest);
  const Value halfway = like(x, largest + ((largest - format.value_of(format.largest - 1)) / 2));
  const Value overflows = binary(format.largest % 2 == 0 ? kLess : kLessEqual, halfway, unary(kAbs, x));
  const int beyond = format.infinity.value_or(format.nan.value_or(0));
  return ops::where(overflows, ops::where(less(x, like(x, 0)), byte(beyond | format.sign), byte(beyond)),
                    bitcast(as_type(x, dtype), DType::kU8));
}

// ONNX leaves a float that is out of range undefined. Its reference evaluator gives 0.
Value as_narrow_integer(const Value& x, DType dtype) {
  const Value whole = as_type(x, DType::kI32);
  return as_type(ops::where(equal(as_type(as_type(whole, dtype), DType::kI32), whole), whole, like(whole, 0)),
                 dtype);
}

Values cast_to(Node& node, DType dtype) {
  node.ignore({"saturate", "round_mode"});  // They apply to 8-bit floats alone.
  const Value& x = node.input(0);
  if (is_narrow_float(dtype)) return {as_narrow_float(node, x, dtype)};
  const bool is_real = is_float(x->dtype()) || is_narrow_float(x->dtype());
  return {is_real && is_narrow_integer(dtype) ? as_narrow_integer(x, dtype) : as_type(x, dtype)};
}

Values cast(Node& node) { return cast_to(node, dtype_of(node.integer("to"))); }

Values cast_like(Node& node) { return cast_to(node, node.input(1)->dtype()); }

Values bit_cast(Node& node) { return {bitcast(node.input(0), dtype_of(node.integer("to")))}; }

constexpr auto kRows = std::to_array<Row>({
    {"BitCast", 26, bit_cast},
    {"Cast", 6, cast},
    {"CastLike", 15, cast_like},
});

}  // namespace

Value as_narrow_float(Node& node, const Value& x, DType dtype) {
  const bool saturates = node.flag("saturate", true) || !narrow_float(dtype).nan;
  if (x->dtype() == dtype || (saturates && dtype != DType::kF8E8M0)) return as_type(x, dtype);
  const Value real = is_float(x->dtype()) ? widen(x) : as_type(x, DType::kF64);
  if (dtype != DType::kF8E8M0) return bitcast(overflowing_bits(real, dtype), dtype);
  const auto rounding = static_cast<Rounding>(node.choice("round_mode", {"up", "down", "nearest"}));
  return bitcast(power_of_two_bits(real, rounding, saturates), dtype);
}

std::span<const Row> cast_rows() { return kRows; }

}  // namespace onefold::onnx
