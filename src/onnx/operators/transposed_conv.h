// A transposed convolution, written as a plain one.
#pragma once

#include "onnx/operators/common.h"

namespace onefold::onnx {

struct TransposedWindow {
  Ints strides;
  Ints dilations;
  int64_t groups = 1;
  // The part of the full result that is wanted, along each spatial axis. It is 0 past the full result's end.
  Shape begin;
  Shape length;
};

// Weights are [inputs, outputs / groups, window...].
Value transposed_conv(const Value& x, const Value& weights, const TransposedWindow& window);

}  // namespace onefold::onnx
