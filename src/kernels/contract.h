// The contraction generator: matrix products and convolutions, as register tiles over packed panels.
#pragma once

#include <optional>

#include "kernels/kernel.h"

namespace onefold::kernels {

// Which operand supplies the vectors, and along which loop of the contraction.
struct Columns {
  size_t operand = 0;
  int64_t loop = 0;
};

// Nothing if no axis of the result belongs to one operand alone, as in a depthwise convolution, or if
// vectors along the sum would do better, as in a matrix times a vector.
std::optional<Columns> choose_columns(const Problem& problem, const graph::Node& contraction);

// `contraction` is on float32, has columns, and is the problem's only anchor. Nothing if what follows it is
// no epilogue.
std::optional<Kernel> contract_kernel(const Problem& problem, const graph::Value& contraction);

}  // namespace onefold::kernels
