// Integer arithmetic on sizes.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/error.h"

namespace onefold {

// Rounds toward minus infinity. A zero divisor, which only an empty tensor can give, yields 0.
constexpr int64_t floor_div(int64_t a, int64_t b) {
  if (b == 0) return 0;
  return (a / b) - static_cast<int64_t>(a % b != 0 && (a < 0) != (b < 0));
}
constexpr int64_t ceil_div(int64_t a, int64_t b) { return floor_div(a + b - 1, b); }
constexpr int64_t round_up(int64_t a, int64_t multiple) { return ceil_div(a, multiple) * multiple; }

inline int64_t checked_add(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) throw Unsupported("a size overflows 64 bits");
  return sum;
}

inline int64_t checked_mul(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) throw Unsupported("a size overflows 64 bits");
  return product;
}

constexpr size_t hash_combine(size_t seed, size_t value) {
  return (seed ^ (value + 0x9e3779b97f4a7c15 + (seed << 6) + (seed >> 2))) * 0xff51afd7ed558ccd;
}

}  // namespace onefold
