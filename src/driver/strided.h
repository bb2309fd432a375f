// Tensors that come from outside in some order other than row-major.
#pragma once

#include "base/tensor.h"

namespace onefold::driver {

// `strides` count elements, and may be zero or negative. `first` need not be aligned.
Tensor dense_copy(DType dtype, const Ints& shape, const Ints& strides, const std::byte* first);

}  // namespace onefold::driver
