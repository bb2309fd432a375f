#include "driver/dump.h"

#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "base/file.h"
#include "ofir/ofir.h"
#include "passes/instruments.h"

namespace onefold::driver {

Dump::Dump(std::string folder) : folder_(std::move(folder)) {
  std::error_code failure;
  if (wanted()) std::filesystem::create_directories(folder_, failure);
  if (failure) throw InvalidInput("cannot make the folder '{}': {}", folder_, failure.message());
}

std::string Dump::next_path(std::string_view name) {
  return fmt::format("{}/{:03}-{}", folder_, count_++, name);
}

void Dump::write(std::string_view name, std::string_view content) { write_file(next_path(name), content); }

void Dump::watch(const graph::Module& module, passes::Context& context) {
  if (!wanted()) return;
  ofir::save_sharing_weights(module, next_path("import.ofir"));
  const auto write_result = [this](const passes::Pass& pass, const graph::Module& result,
                                   double /*seconds*/) {
    std::string name = pass.name;
    std::ranges::replace(name, '/', '_');
    ofir::save_sharing_weights(result, next_path(name + ".ofir"));
  };
  context.instruments.push_back({.after = write_result});
  context.instruments.push_back(passes::verify_each());
}

}  // namespace onefold::driver
