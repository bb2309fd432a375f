// Scalar loop functions as OpenCL C 1.2. A task is a work item.
//
// A 16-bit float is held as its bits, and the loop IR computes on it in float32. So no device needs half
// arithmetic.
#pragma once

#include <string>

#include "loop/function.h"

namespace onefold::offload::opencl {

// What comes before the kernels.
std::string prelude();

// With the arguments that recipe.h states. Throws Unsupported for an element type that it cannot convert.
std::string emit_kernel(const loop::Function& function, const std::string& name);

}  // namespace onefold::offload::opencl
