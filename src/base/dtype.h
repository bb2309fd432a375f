// Element types.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace onefold {

// The numbers are stored in .fold files: append only.
enum class DType : uint8_t { kBool, kI8, kI16, kI32, kI64, kU8, kU16, kU32, kU64, kF16, kBF16, kF32, kF64 };

// NumPy's name for the type, such as "float32".
std::string_view name(DType type);
std::optional<DType> parse_dtype(std::string_view text);
int byte_size(DType type);

constexpr bool is_float(DType type) { return type >= DType::kF16 && type <= DType::kF64; }
constexpr bool is_half(DType type) { return type == DType::kF16 || type == DType::kBF16; }
constexpr bool is_signed_integer(DType type) { return type >= DType::kI8 && type <= DType::kI64; }
constexpr bool is_unsigned_integer(DType type) { return type >= DType::kU8 && type <= DType::kU64; }
constexpr bool is_integer(DType type) { return is_signed_integer(type) || is_unsigned_integer(type); }

}  // namespace onefold
