// What a program, unlike a command line, can add to a compile: passes and instruments of its own.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "passes/pass.h"

namespace onefold::driver {

struct Assembly;

struct Steering {
  // In place of the default one. What it leaves unfused gets a kernel for each operator.
  std::optional<std::vector<passes::Pass>> pipeline;
  std::vector<std::string> required;
  std::vector<passes::Instrument> instruments;
  std::vector<passes::Pass> known;             // Passes that the options may name though they do not run.
  std::function<void(Assembly&)> on_assembly;  // Called before the kernels become machine code.

  // Code cannot be part of a cache key, so such a compile neither reads nor writes the cache.
  bool is_active() const { return pipeline || !required.empty() || !instruments.empty() || on_assembly; }
};

}  // namespace onefold::driver
