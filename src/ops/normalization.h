// Operators that rescale a tensor by its own or by stored statistics.
#pragma once

#include "ops/primitives.h"

namespace onefold::ops {

// exp(x - max) / sum over the axes. A row of -inf gives NaN.
extern const graph::Op kSoftmax;  // axes
Value softmax(Value x, Ints axes);
// What FastMathTransform puts in its place.
extern const graph::Op kFastSoftmax;
extern const graph::Op kLogSoftmax;  // axes
Value log_softmax(Value x, Ints axes);

// (x - mean) / sqrt(variance + epsilon) * scale + bias over the axes from `axis` on. Scale and bias broadcast
// to x.
extern const graph::Op kLayerNorm;  // axis, epsilon
Value layer_norm(Value x, Value scale, Value bias, int64_t axis, double epsilon);

// The inference form. The four parameters are vectors along `axis`.
extern const graph::Op kBatchNorm;  // axis, epsilon
Value batch_norm(Value x, Value scale, Value bias, Value mean, Value variance, int64_t axis, double epsilon);

}  // namespace onefold::ops
