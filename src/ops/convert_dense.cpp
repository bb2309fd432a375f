#include "ops/convert_dense.h"

#include <cstring>
#include <vector>

namespace onefold::ops {
namespace {

template <typename From, typename Function>
void transform(const Tensor& from, std::byte* to, Function function) {
  const std::byte* start = from.bytes().data();
  for (int64_t i = 0, count = from.size(); i < count; ++i) {
    From x;
    std::memcpy(&x, start + (i * sizeof x), sizeof x);
    const auto y = function(x);
    std::memcpy(to + (i * sizeof y), &y, sizeof y);
  }
}

// The float32 for each bit pattern of float16.
const std::vector<float>& float16_values() {
  static const std::vector<float> values = [] {
    std::vector<float> table;
    for (uint32_t bits = 0; bits <= UINT16_MAX; ++bits) {
      table.push_back(static_cast<float>(
          Number::load(DType::kF16, reinterpret_cast<const std::byte*>(&bits)).as_double()));
    }
    return table;
  }();
  return values;
}

uint16_t round_to_bfloat16(uint32_t bits) {
  if ((bits & 0x7fffffff) > 0x7f800000) return 0x7fc0;
  return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

bool is_short_integer(DType type) {
  return type == DType::kU8 || type == DType::kI8 || type == DType::kI16 || type == DType::kI32;
}

template <typename From>
void convert_integers(const Tensor& from, DType dtype, std::byte* to) {
  if (dtype == DType::kF32) return transform<From>(from, to, [](From x) { return static_cast<float>(x); });
  if (dtype == DType::kI32) return transform<From>(from, to, [](From x) { return int32_t{x}; });
  if (dtype == DType::kI16) return transform<From>(from, to, [](From x) { return static_cast<int16_t>(x); });
  transform<From>(from, to, [](From x) { return static_cast<uint8_t>(x); });
}

}  // namespace

bool has_dense_conversion(DType from, DType to) {
  if (is_short_integer(from)) return is_short_integer(to) || to == DType::kF32;
  return (is_half(from) && to == DType::kF32) || (from == DType::kF32 && to == DType::kBF16);
}

void convert_dense(const Tensor& from, DType dtype, std::byte* to) {
  switch (from.dtype()) {
    case DType::kF16:
      return transform<uint16_t>(from, to,
                                 [values = float16_values().data()](uint16_t x) { return values[x]; });
    case DType::kBF16:
      return transform<uint16_t>(from, to, [](uint16_t x) { return uint32_t{x} << 16; });
    case DType::kF32:
      return transform<uint32_t>(from, to, [](uint32_t x) { return round_to_bfloat16(x); });
    case DType::kU8:
      return convert_integers<uint8_t>(from, dtype, to);
    case DType::kI8:
      return convert_integers<int8_t>(from, dtype, to);
    case DType::kI16:
      return convert_integers<int16_t>(from, dtype, to);
    default:
      return convert_integers<int32_t>(from, dtype, to);
  }
}

}  // namespace onefold::ops
