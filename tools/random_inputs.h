// Made-up inputs, for timing a model or trying it out.
#pragma once

#include "driver/options.h"
#include "runtime/model.h"

namespace onefold::cli {

// Adds the inputs that `tensors` lacks. Floats are uniform in [-1, 1). Integers are 0 or 1, which are valid
// as indices and as masks. A symbolic size comes from the given inputs, else from `pins`, else it is chosen
// and announced.
void add_random_inputs(const runtime::Program& program, const driver::Options& pins, uint64_t seed,
                       runtime::NamedTensors& tensors);

}  // namespace onefold::cli
