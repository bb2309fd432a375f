#include "base/number.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "base/narrow.h"

namespace onefold {
namespace {

// Rounds to a float format with `digits` significant bits whose exponents span [1 - max_exponent,
// max_exponent].
double round_to_format(double value, int digits, int max_exponent) {
  if (!std::isfinite(value) || value == 0) return value;
  const int step = std::max(std::ilogb(value), 1 - max_exponent) - (digits - 1);
  const double rounded = std::ldexp(std::nearbyint(std::ldexp(value, -step)), step);
  return std::abs(rounded) >= std::ldexp(2.0, max_exponent) ? std::copysign(INFINITY, value) : rounded;
}

double decode_float16(uint16_t bits) {
  const int exponent = (bits >> 10) & 31;
  const int fraction = bits & 1023;
  double magnitude = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(fraction + 1024, exponent - 25);
  if (exponent == 31) magnitude = fraction == 0 ? INFINITY : NAN;
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

uint64_t encode_float16(double value) {
  const uint64_t sign = std::signbit(value) ? 0x8000 : 0;
  if (!std::isfinite(value)) return sign | (std::isnan(value) ? 0x7e00 : 0x7c00);
  const int exponent = value == 0 ? -14 : std::max(std::ilogb(value), -14);
  return sign | (((exponent + 14) << 10) + static_cast<uint64_t>(std::ldexp(std::abs(value), 10 - exponent)));
}

bool has_sign(DType integers) {
  return is_signed_integer(is_narrow(integers) ? holder_of(integers) : integers);
}

bool is_real(DType type) { return is_float(type) || is_narrow_float(type); }

int64_t saturate(DType type, double value) {
  if (std::isnan(value)) return 0;
  const bool is_signed = has_sign(type);
  const int bits = bit_count(type) - static_cast<int>(is_signed);
  const double limit = std::ldexp(1.0, bits);
  if (value >= limit) return static_cast<int64_t>(~uint64_t{0} >> (64 - bits));
  if (is_signed) return static_cast<int64_t>(std::max(value, -limit));
  return static_cast<int64_t>(static_cast<uint64_t>(std::max(value, 0.0)));
}

}  // namespace

Number Number::from_double(DType type, double value) {
  if (!is_real(type))
    return from_int(type, type == DType::kBool ? static_cast<int64_t>(value != 0) : saturate(type, value));
  Number number;
  number.type_ = type;
  number.real_ = value;
  if (type == DType::kF32) number.real_ = static_cast<float>(value);
  if (type == DType::kF16) number.real_ = round_to_format(value, 11, 15);
  if (type == DType::kBF16) number.real_ = round_to_format(value, 8, 127);
  if (is_narrow(type)) {
    number.integer_ = narrow_float(type).bits_of(value);
    number.real_ = narrow_float(type).value_of(number.integer_);
  }
  return number;
}

Number Number::from_int(DType type, int64_t value) {
  if (type == DType::kF32) return from_double(type, static_cast<float>(value));  // Rounds once.
  if (is_real(type)) return from_double(type, static_cast<double>(value));
  Number number;
  number.type_ = type;
  const int spare = 64 - bit_count(type);
  const uint64_t high = static_cast<uint64_t>(value) << spare;
  number.integer_ =
      has_sign(type) ? static_cast<int64_t>(high) >> spare : static_cast<int64_t>(high >> spare);
  if (type == DType::kBool) number.integer_ = static_cast<int64_t>(value != 0);
  return number;
}

Number Number::load(DType type, const std::byte* address) {
  static_assert(std::endian::native == std::endian::little);
  uint64_t bits = 0;
  std::memcpy(&bits, address, byte_size(type));
  if (is_narrow_float(type)) {
    Number number;
    number.type_ = type;
    number.integer_ = static_cast<int64_t>(bits);
    number.real_ = narrow_float(type).value_of(bits);
    return number;
  }
  switch (type) {
    case DType::kF16:
      return from_double(type, decode_float16(bits));
    case DType::kBF16:
      return from_double(type, std::bit_cast<float>(static_cast<uint32_t>(bits << 16)));
    case DType::kF32:
      return from_double(type, std::bit_cast<float>(static_cast<uint32_t>(bits)));
    case DType::kF64:
      return from_double(type, std::bit_cast<double>(bits));
    default:
      return from_int(type, static_cast<int64_t>(bits));
  }
}

void Number::store(std::byte* address) const {
  auto bits = static_cast<uint64_t>(integer_);
  if (type_ == DType::kF16) bits = encode_float16(real_);
  if (type_ == DType::kBF16) bits = std::bit_cast<uint32_t>(static_cast<float>(real_)) >> 16;
  if (type_ == DType::kF32) bits = std::bit_cast<uint32_t>(static_cast<float>(real_));
  if (type_ == DType::kF64) bits = std::bit_cast<uint64_t>(real_);
  if (is_narrow(type_)) bits &= (1U << bit_count(type_)) - 1;
  std::memcpy(address, &bits, byte_size(type_));
}

double Number::as_double() const {
  if (is_real(type_)) return real_;
  return type_ == DType::kU64 ? static_cast<double>(static_cast<uint64_t>(integer_))
                              : static_cast<double>(integer_);
}

int64_t Number::as_int() const { return is_real(type_) ? saturate(DType::kI64, real_) : integer_; }

Number Number::cast(DType type) const {
  if (type == type_) return *this;
  if (type_ == DType::kU64 && type == DType::kF32)
    return from_double(type, static_cast<float>(static_cast<uint64_t>(integer_)));
  if (is_real(type_) || (type_ == DType::kU64 && is_real(type))) return from_double(type, as_double());
  return from_int(type, integer_);
}

std::string Number::str() const {
  if (type_ == DType::kBool) return integer_ != 0 ? "true" : "false";
  if (type_ == DType::kU64) return std::to_string(static_cast<uint64_t>(integer_));
  if (type_ == DType::kF64) return fmt::format("{}", real_);
  return is_real(type_) ? fmt::format("{}", static_cast<float>(real_)) : std::to_string(integer_);
}

}  // namespace onefold
