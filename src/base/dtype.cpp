#include "base/dtype.h"

#include <array>

namespace onefold {
namespace {

struct Row {
  std::string_view name;
  int bytes;
};

constexpr std::array<Row, 13> kRows{{{"bool", 1},
                                     {"int8", 1},
                                     {"int16", 2},
                                     {"int32", 4},
                                     {"int64", 8},
                                     {"uint8", 1},
                                     {"uint16", 2},
                                     {"uint32", 4},
                                     {"uint64", 8},
                                     {"float16", 2},
                                     {"bfloat16", 2},
                                     {"float32", 4},
                                     {"float64", 8}}};

}  // namespace

std::string_view name(DType type) { return kRows.at(static_cast<size_t>(type)).name; }

int byte_size(DType type) { return kRows.at(static_cast<size_t>(type)).bytes; }

std::optional<DType> parse_dtype(std::string_view text) {
  for (size_t i = 0; i < kRows.size(); ++i) {
    if (kRows[i].name == text) return static_cast<DType>(i);
  }
  return std::nullopt;
}

}  // namespace onefold
