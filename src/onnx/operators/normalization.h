// Softmax and the normalisations.
#pragma once

#include "onnx/operators/common.h"

namespace onefold::onnx {

Value log_softmax_over(const Value& x, const Ints& axes);

}  // namespace onefold::onnx
