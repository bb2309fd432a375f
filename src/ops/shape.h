// Operators that move elements and compute nothing. Axes are never negative.
#pragma once

#include "ops/primitives.h"

namespace onefold::ops {

// Also stands for squeezing, flattening and inserting axes.
extern const graph::Op kReshape;  // shape
Value reshape(Value x, Shape shape);

// Axis n of the result is axis perm[n] of x.
extern const graph::Op kTranspose;  // perm
Value transpose(Value x, Ints perm);

extern const graph::Op kBroadcastTo;  // shape
Value broadcast_to(Value x, Shape shape);

// out[i] = x[begin + i * strides], with one entry for each axis.
extern const graph::Op kStridedSlice;  // begin, shape, strides (Ints)
Value strided_slice(Value x, Shape begin, Shape shape, Ints strides);

// Gives a tuple.
extern const graph::Op kSplit;  // axis, sizes
Value split(Value x, int64_t axis, Shape sizes);

// The primitives prim::kConcat and prim::kPad serve as the operators "concat" and "pad".

// As numpy.take.
extern const graph::Op kTake;  // axis
Value take(Value data, Value indices, int64_t axis);

// The last axis of `indices` lists coordinates in data, from its axis `batch_dims` on.
extern const graph::Op kGatherNd;  // batch_dims
Value gather_nd(Value data, Value indices, int64_t batch_dims);

// out[i] = x[i / scales], with one entry for each axis.
extern const graph::Op kUpsample;  // scales
Value upsample(Value x, Ints scales);

}  // namespace onefold::ops
