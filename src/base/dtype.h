// Element types.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace onefold {

// The numbers are stored in .fold files: append only.
enum class DType : uint8_t {
  kBool,
  kI8,
  kI16,
  kI32,
  kI64,
  kU8,
  kU16,
  kU32,
  kU64,
  kF16,
  kBF16,
  kF32,
  kF64,
  // The narrow types. An element takes a byte and lies in its low bits. They are moved and converted, but
  // have no arithmetic.
  kI2,
  kI4,
  kU2,
  kU4,
  kF4E2M1,
  kF6E2M3,
  kF6E3M2,
  kF8E4M3FN,
  kF8E4M3FNUZ,
  kF8E5M2,
  kF8E5M2FNUZ,
  kF8E8M0,
};
inline constexpr DType kLastDType = DType::kF8E8M0;

// NumPy's name for the type, such as "float32".
std::string_view name(DType type);
std::optional<DType> parse_dtype(std::string_view text);
int byte_size(DType type);
// How many of an element's bits are in use. For bool, 8.
int bit_count(DType type);

constexpr bool is_narrow(DType type) { return type > DType::kF64; }
constexpr bool is_narrow_integer(DType type) { return type >= DType::kI2 && type <= DType::kU4; }
constexpr bool is_narrow_float(DType type) { return type >= DType::kF4E2M1; }

// None of these holds for a narrow type.
constexpr bool is_float(DType type) { return type >= DType::kF16 && type <= DType::kF64; }
constexpr bool is_half(DType type) { return type == DType::kF16 || type == DType::kBF16; }
constexpr bool is_signed_integer(DType type) { return type >= DType::kI8 && type <= DType::kI64; }
constexpr bool is_unsigned_integer(DType type) { return type >= DType::kU8 && type <= DType::kU64; }
constexpr bool is_integer(DType type) { return is_signed_integer(type) || is_unsigned_integer(type); }

}  // namespace onefold
