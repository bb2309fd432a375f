#include "base/narrow.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace onefold {
namespace {

// In the order of DType.
constexpr auto kFormats = std::to_array<NarrowFloat>({
    {0x08, 1, 1, 0x07},
    {0x20, 3, 1, 0x1f},
    {0x20, 2, 3, 0x1f},
    {0x80, 3, 7, 0x7e, 0x7f},
    {0x80, 3, 8, 0x7f, 0x80},
    {0x80, 2, 15, 0x7b, 0x7e, 0x7c},
    {0x80, 2, 16, 0x7f, 0x80},
    {0x00, 0, 127, 0xfe, 0xff},
});

}  // namespace

double NarrowFloat::value_of(uint8_t bits) const {
  if (sign == 0) return bits == nan ? NAN : std::ldexp(1.0, bits - bias);
  if (bits == sign && nan == sign) return NAN;
  const int rest = bits & (sign - 1);
  const int exponent = std::max(rest >> fraction_bits, 1);
  double magnitude = std::ldexp(rest - ((exponent - 1) << fraction_bits), exponent - bias - fraction_bits);
  if (rest > largest) magnitude = rest == infinity ? INFINITY : NAN;
  return (bits & sign) != 0 ? -magnitude : magnitude;
}

uint8_t NarrowFloat::bits_of(double value) const {
  const int own_sign = std::signbit(value) ? sign : 0;
  if (std::isnan(value)) return nan ? *nan | own_sign : largest;
  const double magnitude = std::clamp(std::abs(value), value_of(0), value_of(largest));
  if (sign == 0) {
    const int below = std::ilogb(magnitude) + bias;
    return value_of(below) < magnitude ? below + 1 : below;
  }
  const int exponent = magnitude == 0 ? 1 : std::max(std::ilogb(magnitude) + bias, 1);
  const auto steps = static_cast<int>(std::nearbyint(std::ldexp(magnitude, fraction_bits + bias - exponent)));
  const int rest = ((exponent - 1) << fraction_bits) + steps;
  return rest == 0 && nan == sign ? 0 : rest | own_sign;
}

const NarrowFloat& narrow_float(DType type) {
  return kFormats.at(static_cast<size_t>(type) - static_cast<size_t>(DType::kF4E2M1));
}

DType holder_of(DType narrow) {
  if (is_narrow_float(narrow)) return DType::kF32;
  return narrow == DType::kI2 || narrow == DType::kI4 ? DType::kI8 : DType::kU8;
}

}  // namespace onefold
