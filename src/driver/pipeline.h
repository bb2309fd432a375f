// The graph passes that a model goes through, in order.
#pragma once

#include <vector>

#include "passes/pass.h"

namespace onefold::driver {

// Ends with FuseOps, the only pass that runs at level 0.
std::vector<passes::Pass> default_pipeline();

}  // namespace onefold::driver
