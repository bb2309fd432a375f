// Kernels for the primitives that walk one axis in order. The lines along it are independent, so tasks share
// them out and no result depends on the thread count. The root is the primitive itself.
#pragma once

#include "kernels/kernel.h"

namespace onefold::kernels {

bool walks_lines(const graph::Value& node);
Kernel lines_kernel(const Problem& problem);

}  // namespace onefold::kernels
