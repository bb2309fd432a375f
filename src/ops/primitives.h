// The primitives: the closed set of operators that have a type rule, a reference evaluation and a lowering.
// An index map is a list of expressions over sym::axes() of the shape that it is read at.
#pragma once

#include "graph/node.h"
#include "scalar/op.h"

namespace onefold::ops {

using graph::Shape;
using graph::Value;
using graph::Values;

namespace prim {

// Small integer or bool tensors whose elements are sizes, in row-major order.
extern const graph::Op kDims;  // dtype, shape (Ints), values
Value dims(DType dtype, Ints shape, sym::Exprs values);

// out[i] = value(i), converted to dtype.
extern const graph::Op kIota;  // dtype, shape, value (one expression)
Value iota(DType dtype, Shape shape, sym::Expr value);

// One scalar operation. Each operand has the result's shape, or rank 0.
extern const graph::Op kMap;  // op (its name in the scalar table)
Value map(scalar::Op op, Values operands);
// The operation of a map or a reduce.
scalar::Op scalar_op(const graph::Node& node);

// Converts as Number::cast does.
extern const graph::Op kConvert;  // dtype
Value convert(Value x, DType dtype);

// The same bits as another type of as many. To bool, any byte but 0 is true.
extern const graph::Op kBitcast;  // dtype
Value bitcast(Value x, DType dtype);

// out[i] = x[index(i)]. A view that only rearranges (reshape, transpose) also gives `inverse`, the place in
// the result of each element of x, so that a kernel can store through it.
extern const graph::Op kView;  // shape, index, [inverse]
Value view(Value x, Shape shape, sym::Exprs index);
Value rearrange(Value x, Shape shape, sym::Exprs index, sym::Exprs inverse);

// Surrounds x with `fill`, which has rank 0. The amounts are not negative.
extern const graph::Op kPad;  // before, after
Value pad(Value x, Value fill, Shape before, Shape after);

extern const graph::Op kConcat;  // axis
Value concat(Values parts, int64_t axis);

// out[i] = data[j], where j[axes[n]] = coordinates[n][i], and j = index(i) on the other axes (`index` has one
// entry for each axis of data, 0 for those in `axes`). The coordinates all have the result's shape. A
// negative one counts from the end; one out of range makes the run fail.
extern const graph::Op kGather;  // axes, index
Value gather(Value data, Values coordinates, Ints axes, sym::Exprs index);

// The reduced axes, which are sorted, stay with size 1. 16-bit floats accumulate in float32.
extern const graph::Op kReduce;  // op, axes
Value reduce(scalar::Op op, Value x, Ints axes);

// A sum of products over numbered loops: axis n of `a` is loop a_loops[n], and likewise for `b`. Loops 0 to
// rank - 1 are the result's axes; the others are summed. 16-bit floats accumulate in float32.
extern const graph::Op kContract;  // a_loops, b_loops, rank
Value contract(Value a, Value b, Ints a_loops, Ints b_loops, int64_t rank);
// The extent of each loop of a contraction.
Shape loop_extents(const graph::Node& contraction);

}  // namespace prim
}  // namespace onefold::ops
