// Integers that stand for real numbers: (x - zero_point) * scale.
#pragma once

#include "ops/primitives.h"

namespace onefold::ops {

// Which elements share a scale or a zero point. One of rank 0 serves them all. Otherwise, with no block, it
// is a vector along `axis`; with a block, it has the data's shape but for one entry per block along `axis`.
struct Grouping {
  int64_t axis = 0;
  int64_t block = 0;
};

// The inputs are x, scale, [zero_point], and the result has the scale's type. If `bits` is not 0, x is
// packed.
extern const graph::Op kDequantize;  // axis, block, bits
Value dequantize(Value x, Value scale, Value zero_point, Grouping grouping, int64_t bits = 0);

// The scale or the zero point of each element of a tensor of this shape. One of rank 0 stays as it is.
Value for_each_element(graph::Call& call, const Value& parameter, const Shape& shape, Grouping grouping);

// The unsigned numbers of 2, 4 or 8 bits in a uint8 tensor. With n = 8 / bits,
// out[..., i] = (bytes[..., i / n] >> (i % n * bits)) % 2^bits.
Value unpacked(const Value& bytes, int64_t bits);

}  // namespace onefold::ops
