// The contraction generator: matrix products and convolutions, as register tiles over packed panels.
#pragma once

#include <optional>

#include "kernels/kernel.h"

namespace onefold::kernels {

// `contraction` is on float32, has columns, and is the problem's only anchor. Nothing if what follows it is
// no epilogue.
std::optional<Kernel> contract_kernel(const Problem& problem, const graph::Value& contraction);

}  // namespace onefold::kernels
