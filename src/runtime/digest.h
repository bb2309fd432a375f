// A fast 128-bit hash (XXH3). It finds damage; it is no defence against forgery.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace onefold::runtime {

struct Digest {
  uint64_t low = 0;
  uint64_t high = 0;

  std::string hex() const;
  bool operator==(const Digest& other) const = default;
};

Digest digest(std::string_view bytes);

}  // namespace onefold::runtime
