#include "base/dtype.h"

#include <array>

namespace onefold {
namespace {

struct Row {
  std::string_view name;
  int bits;
};

constexpr auto kRows = std::to_array<Row>({
    {"bool", 8},           {"int8", 8},
    {"int16", 16},         {"int32", 32},
    {"int64", 64},         {"uint8", 8},
    {"uint16", 16},        {"uint32", 32},
    {"uint64", 64},        {"float16", 16},
    {"bfloat16", 16},      {"float32", 32},
    {"float64", 64},       {"int2", 2},
    {"int4", 4},           {"uint2", 2},
    {"uint4", 4},          {"float4_e2m1fn", 4},
    {"float6_e2m3fn", 6},  {"float6_e3m2fn", 6},
    {"float8_e4m3fn", 8},  {"float8_e4m3fnuz", 8},
    {"float8_e5m2", 8},    {"float8_e5m2fnuz", 8},
    {"float8_e8m0fnu", 8},
});
static_assert(kRows.size() == static_cast<size_t>(kLastDType) + 1);

}  // namespace

std::string_view name(DType type) { return kRows.at(static_cast<size_t>(type)).name; }

int byte_size(DType type) { return (bit_count(type) + 7) / 8; }

int bit_count(DType type) { return kRows.at(static_cast<size_t>(type)).bits; }

std::optional<DType> parse_dtype(std::string_view text) {
  for (size_t i = 0; i < kRows.size(); ++i) {
    if (kRows[i].name == text) return static_cast<DType>(i);
  }
  return std::nullopt;
}

}  // namespace onefold
