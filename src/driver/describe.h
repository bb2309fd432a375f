// The JSON that a .fold keeps about how it was made.
#pragma once

#include <string>

#include "driver/assemble.h"
#include "driver/options.h"
#include "pattern/declines.h"

namespace onefold::driver {

std::string options_json(const Options& options);

// What `onefold explain --json` prints.
std::string explain_json(const Assembly& assembly, const std::vector<pattern::Decline>& declines);

}  // namespace onefold::driver
