// Matrix products.
#pragma once

#include "onnx/operators/common.h"

namespace onefold::onnx {

// A vector takes part as a matrix of one row or column, which the result then loses.
Value product_of(const Value& a, const Value& b, bool transpose_a, bool transpose_b);

}  // namespace onefold::onnx
