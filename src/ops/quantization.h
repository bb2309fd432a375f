// Integers that stand for real numbers: (x - zero_point) * scale + offset.
#pragma once

#include "ops/primitives.h"

namespace onefold::ops {

// Which elements share a scale or a zero point. One of rank 0 serves them all. Otherwise, with no block, it
// is a vector along `axis`; with a block, it has the data's shape but for one entry per block along `axis`.
struct Grouping {
  int64_t axis = 0;
  int64_t block = 0;
};

// The inputs are x, scale, [zero_point, [offset]], and the result has the scale's type. If `bits` is not 0, x
// is packed. With "int8_activations", a matmul by the result may round its other factor to int8. With
// "fused", the node belongs to the kernel of the take or matmul that it feeds.
extern const graph::Op kDequantize;  // axis, block, bits, [int8_activations], [fused]
Value dequantize(Value x, Value scale, Value zero_point, Grouping grouping, int64_t bits = 0);
Value permitting_int8_activations(const Value& dequantize);

// The scale or the zero point of each element of a tensor of this shape. One of rank 0 stays as it is.
Value for_each_element(graph::Call& call, const Value& parameter, const Shape& shape, Grouping grouping);

// The unsigned numbers of 2 to 8 bits in a uint8 tensor. With each row of bytes read as one little-endian
// number, out[..., i] = (row >> (i * bits)) % 2^bits.
Value unpacked(const Value& bytes, int64_t bits);

}  // namespace onefold::ops
