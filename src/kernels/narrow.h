// 32-bit index arithmetic in kernels.
#pragma once

#include "kernels/kernel.h"

namespace onefold::kernels {

// Gives the kernel 32-bit indices if `call`, which it comes from, calls a function that asks for them. The
// one exception is a kernel with a buffer of the compiler's own that the call's checks do not bound.
void narrow_indices(Kernel& kernel, const graph::Node& call);

}  // namespace onefold::kernels
