// NumPy's .npy format. Two-byte void, which is how NumPy saves ml_dtypes.bfloat16, stands for bfloat16.
// The format cannot tell the narrow types apart: they are written as one-byte void, and read as uint8.
#pragma once

#include <string>

#include "base/tensor.h"

namespace onefold::cli {

// Reads versions 1 to 3, in either byte order and either axis order. Throws InvalidInput.
Tensor parse_npy(const Bytes& file);

std::string format_npy(const Tensor& tensor);

}  // namespace onefold::cli
