#include "driver/dump.h"

#include <filesystem>

#include "base/error.h"
#include "base/file.h"

namespace onefold::driver {

Dump::Dump(std::string folder) : folder_(std::move(folder)) {
  std::error_code failure;
  if (wanted()) std::filesystem::create_directories(folder_, failure);
  if (failure) throw InvalidInput("cannot make the folder '{}': {}", folder_, failure.message());
}

void Dump::write(std::string_view name, std::string_view content) {
  write_file(fmt::format("{}/{:03}-{}", folder_, count_++, name), content);
}

}  // namespace onefold::driver
