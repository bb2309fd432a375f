// From a graph to the bytes of a .fold file.
#pragma once

#include "base/bytes.h"
#include "driver/options.h"
#include "driver/steering.h"
#include "graph/function.h"
#include "target/target.h"

namespace onefold::driver {

// Throws InvalidInput for an unknown name.
target::Target resolve_target(const std::string& name);

// With the options' precision if the CPU has instructions for it, and else with float32.
target::Target target_of(const Options& options);

// `dims` and `shapes` are the importer's business: here they are only recorded.
Bytes compile(const graph::Module& module, const Options& options, const Steering& steering = {});

}  // namespace onefold::driver
