// From a region to scalar kernels, in which one task computes one element.
#pragma once

#include "kernels/lower.h"

namespace onefold::offload::opencl {

// Each buffer of a launch, and each output, is a parameter, a constant or the result of a launch.
kernels::Lowered lower(const graph::FunctionPtr& region);

}  // namespace onefold::offload::opencl
