// What the standard quantisation operators share with those of com.microsoft.
#pragma once

#include "onnx/operators/common.h"

namespace onefold::onnx {

// A scale or a zero point, or null. One of a single element serves the whole tensor, whatever its rank.
Value parameter(Node& node, size_t position);
// The same, for a scale that must be there.
Value scale_input(Node& node, size_t position);
Value scalar_scale(Node& node, size_t position);

// Rounds to even, adds the zero point if there is one, and saturates.
Value rounded(const Value& steps, const Value& zero_point, DType dtype);

struct Quantized {
  Value integers;
  Value scale;
  Value zero_point;  // May be null.
};
// As uint8, over the range of x and 0.
Quantized dynamically_quantized(const Value& x);

// The exact int32 product of two matrices of bytes, less their zero points.
Value integer_product(Node& node, const Value& a_bytes, const Value& a_zero, const Value& b_bytes,
                      const Value& b_zero);
// The same of two quantised matrices, times their scales and in float32.
Value scaled_product(Node& node, const Quantized& a, const Quantized& b);

// Inputs that hold integers, their scale and their zero point.
Quantized quantized_input(Node& node, size_t integers, size_t scale, size_t zero_point);

}  // namespace onefold::onnx
