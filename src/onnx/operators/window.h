// Convolutions and pools.
#pragma once

#include "onnx/operators/common.h"

namespace onefold::onnx {

// With the strides, padding and groups that the node's attributes give.
Value convolution(Node& node, const Value& x, const Value& weights);

}  // namespace onefold::onnx
