// The disk cache of compiled models: one .fold file for each key.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "runtime/fold.h"

namespace onefold::driver {

class Cache {
 public:
  Cache(std::filesystem::path folder, uint64_t most_bytes)
      : folder_(std::move(folder)), most_bytes_(most_bytes) {}

  // Reads ONEFOLD_CACHE_DIR, XDG_CACHE_HOME, HOME and ONEFOLD_CACHE_MB. Nothing if no folder is named.
  static std::optional<Cache> from_environment();

  // A damaged entry counts as absent.
  std::optional<runtime::Fold> find(const std::string& key) const;

  // Then drops the entries used longest ago, to keep within the cap. Throws InvalidInput if it cannot write.
  void store(const std::string& key, const Bytes& file) const;

 private:
  std::filesystem::path path_of(const std::string& key) const;
  void trim() const;

  std::filesystem::path folder_;
  uint64_t most_bytes_;
};

}  // namespace onefold::driver
