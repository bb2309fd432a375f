// Conversions of whole weight tensors, at the speed of memory.
#pragma once

#include "base/tensor.h"

namespace onefold::ops {

bool has_dense_conversion(DType from, DType to);
// As Number::cast does. `to` need not be aligned.
void convert_dense(const Tensor& from, DType dtype, std::byte* to);

}  // namespace onefold::ops
