// Rewrites contractions into forms that the generators take.
#pragma once

#include "kernels/kernel.h"

namespace onefold::kernels {

// The problem's root, with 16-bit floats widened round each contraction, and each contraction that has no
// use for register tiles written as a sum of products.
graph::Value legalize_contractions(const Problem& problem);

}  // namespace onefold::kernels
