// The numbered files of --dump-dir.
#pragma once

#include <string>
#include <string_view>

#include "passes/pass.h"

namespace onefold::driver {

class Dump {
 public:
  // With an empty folder name, nothing is wanted.
  explicit Dump(std::string folder);

  bool wanted() const { return !folder_.empty(); }
  void write(std::string_view name, std::string_view content);
  // If it is wanted: writes the module, and has the context write and verify it after each pass.
  void watch(const graph::Module& module, passes::Context& context);

 private:
  std::string next_path(std::string_view name);

  std::string folder_;
  int count_ = 0;
};

}  // namespace onefold::driver
