// Every pass that has a name, and those that a model goes through.
#pragma once

#include <string>
#include <vector>

#include "driver/options.h"
#include "passes/pass.h"

namespace onefold::driver {

// Each with its summary.
const std::vector<passes::Pass>& all_passes();
// Throws InvalidInput, with the nearest name, if there is none.
const passes::Pass& find_pass(const std::string& name);

// In order. The context's level picks among them.
std::vector<passes::Pass> default_pipeline();

// The level, target, config, and disabled and required passes that the options ask for.
passes::Context pass_context(const Options& options);

// Runs `pipeline` as a sequence. The context may name its passes and keys, and those of all_passes().
graph::Module run_passes(const std::vector<passes::Pass>& pipeline, const graph::Module& module,
                         const passes::Context& context);

}  // namespace onefold::driver
