// Convolutions and pools.
#pragma once

#include "onnx/operators/common.h"
#include "ops/convolution.h"

namespace onefold::onnx {

// With the padding that the node states outright.
ops::Window stated_window(Node& node, const Value& x, const Shape& size);

// With the strides, padding and groups that the node's attributes give.
Value convolution(Node& node, const Value& x, const Value& weights);

}  // namespace onefold::onnx
