// The JSON that a .fold keeps about how it was made.
#pragma once

#include <string>

#include "driver/assemble.h"
#include "driver/options.h"

namespace onefold::driver {

std::string options_json(const Options& options);

// What `onefold explain --json` prints.
std::string explain_json(const Assembly& assembly);

}  // namespace onefold::driver
