// Operators on tensors that are sequential algorithms, each computed by the host routine of its name.
#pragma once

#include "ops/primitives.h"

namespace onefold::ops {

// Of the slices of x along `axis`, gives the tuple of where each distinct one first occurs, and which of
// those each slice is.
extern const graph::Op kUnique;  // axis, sorted (flag)
Value unique(Value x, int64_t axis, bool sorted);

// See base/host_boxes.h. The limits are scalars, and `score` may be null.
extern const graph::Op kNonMaxSuppression;  // centered (flag)
Value non_max_suppression(Value boxes, Value scores, Value most, Value overlap, Value score, bool centered);

// See base/host_numerics.h.
extern const graph::Op kDeterminant;
Value determinant(Value x);
extern const graph::Op kFourier;  // inverse (flag)
Value fourier(Value x, bool inverse);

}  // namespace onefold::ops
