// The narrow floats: how their bits stand for numbers.
#pragma once

#include <cstdint>
#include <optional>

#include "base/dtype.h"

namespace onefold {

// A sign, an exponent and a fraction, with subnormal numbers, as in IEEE 754. Only float8_e8m0fnu differs: it
// has no sign, and its bits n stand for 2^(n - 127).
struct NarrowFloat {
  uint8_t sign = 0;  // The bit.
  int fraction_bits = 0;
  int bias = 0;
  uint8_t largest = 0;  // The bits of the largest finite number.
  // If this is the sign bit alone, there is no negative zero.
  std::optional<uint8_t> nan;
  std::optional<uint8_t> infinity;

  double value_of(uint8_t bits) const;
  // Rounds to nearest even, and saturates, infinities too. Without a NaN, that gives the largest number.
  // Without a sign, the magnitude is rounded up.
  uint8_t bits_of(double value) const;
};

const NarrowFloat& narrow_float(DType type);

// int8 or uint8 for a narrow integer, and float32 for a narrow float: these hold all their values.
DType holder_of(DType narrow);

}  // namespace onefold
