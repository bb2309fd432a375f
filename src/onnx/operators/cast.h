// ONNX's conversions between element types.
#pragma once

#include "onnx/operators/common.h"

namespace onefold::onnx {

// As Cast converts to a narrow float. It reads the attributes "saturate" and "round_mode".
Value as_narrow_float(Node& node, const Value& x, DType dtype);

}  // namespace onefold::onnx
