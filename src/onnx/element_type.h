// ONNX's numbers for element types.
#pragma once

#include <string>

#include "base/dtype.h"

namespace onefold::onnx {

// Throws Unsupported for a type that we lack, such as string.
DType dtype_of(int64_t code);
// NumPy's name for any type, supported or not.
std::string element_type_name(int64_t code);

}  // namespace onefold::onnx
