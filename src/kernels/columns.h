// Where a contraction's vectors should lie.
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

// The loop of each axis of an operand.
const Ints& loops_of(const graph::Node& contraction, size_t operand);

}  // namespace onefold::kernels
