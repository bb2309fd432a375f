// Products of float activations and compressed constant weights.
#pragma once

#include <optional>

#include "kernels/kernel.h"

namespace onefold::kernels {

// Whether one operand of the float32 contraction is a matrix that can be packed along its sum.
bool is_packed_matmul(const graph::Node& contraction);

// Nothing if the root needs several of the contraction's elements at once.
std::optional<Kernel> packed_matmul_kernel(const Problem& problem, const graph::Value& contraction);

}  // namespace onefold::kernels
