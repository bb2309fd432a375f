#include "base/spelling.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <numeric>
#include <utility>
#include <vector>

namespace onefold {
namespace {

char lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

// The edit distance, whatever the case.
size_t distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t replaced = diagonal + (lower(letter) == lower(b[j - 1]) ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replaced, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

bool is_identifier(std::string_view text) {
  const auto is_letter = [](char c) { return (lower(c) >= 'a' && lower(c) <= 'z') || c == '_'; };
  return !text.empty() && is_letter(text[0]) &&
         std::ranges::all_of(text, [&](char c) { return is_letter(c) || (c >= '0' && c <= '9'); });
}

bool is_utf8(std::string_view text) {
  for (size_t i = 0; i < text.size();) {
    const auto lead = static_cast<uint8_t>(text[i++]);
    if (lead < 0x80) continue;
    const int length = std::countl_one(lead);
    if (length < 2 || length > 4) return false;
    uint32_t code = lead & (0x7f >> length);
    for (int n = 1; n < length; ++n, ++i) {
      if (i == text.size() || (text[i] & 0xc0) != 0x80) return false;
      code = (code << 6) | (text[i] & 0x3f);
    }
    const uint32_t least = length == 2 ? 0x80 : uint32_t{1} << ((5 * length) - 4);
    if (code < least || code > 0x10ffff || (code >= 0xd800 && code < 0xe000)) return false;
  }
  return true;
}

std::string suggestion(std::string_view typed, std::span<const std::string_view> names) {
  if (names.empty()) return "";
  const auto nearest =
      std::ranges::min(names, {}, [&](std::string_view name) { return distance(typed, name); });
  return "; did you mean '" + std::string(nearest) + "'?";
}

}  // namespace onefold
