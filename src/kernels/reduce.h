// Kernels round one or more reductions over the same axes: sums, pooling, depthwise convolution, softmax and
// the normalisations.
#pragma once

#include <optional>

#include "kernels/kernel.h"

namespace onefold::kernels {

// Nothing if the reductions do not share one loop nest. A lone reduction at the root always does.
std::optional<Kernel> reduce_kernel(const Problem& problem);

}  // namespace onefold::kernels
