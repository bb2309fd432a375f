// The memory of inputs and outputs: what a kernel may be given, and what a caller may lend.
#pragma once

#include <span>

#include "base/tensor.h"
#include "runtime/program.h"

namespace onefold::runtime {

// To its element size.
bool is_aligned(const Tensor& tensor);
bool overlap(const Bytes& a, const Bytes& b);
Tensor copy_of(const Tensor& tensor);

// Throws InvalidInput unless `buffer` can take the output that follows `earlier_outputs`.
void check_output_buffer(const Stage& stage, const Ints& shape, const Tensor& buffer,
                         std::span<const Tensor> inputs, std::span<const Tensor> earlier_outputs);

}  // namespace onefold::runtime
