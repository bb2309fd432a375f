// Rewrites contractions and reductions into forms that the generators take.
#pragma once

#include "kernels/kernel.h"

namespace onefold::kernels {

// The problem's root, with 16-bit floats widened round each contraction, each contraction that has no
// use for register tiles written as a sum of products, and each large reduction to few results in two steps.
graph::Value legalize_anchors(const Problem& problem);

}  // namespace onefold::kernels
