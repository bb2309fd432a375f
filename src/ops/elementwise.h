// Operators that work element by element, with NumPy's broadcasting.
#pragma once

#include "ops/primitives.h"

namespace onefold::ops {

// Each scalar operation is an operator of the same name: add, exp, less, where ...
const graph::Op& elementwise_op(scalar::Op op);
Value apply(scalar::Op op, Values operands);
// The scalar operation that an operator stands for, if it is one of those.
std::optional<scalar::Op> as_scalar_op(const graph::Op& op);

// A constant of rank 0.
Value literal(DType dtype, double value);

inline Value add(Value a, Value b) { return apply(scalar::Op::kAdd, {std::move(a), std::move(b)}); }
inline Value subtract(Value a, Value b) { return apply(scalar::Op::kSubtract, {std::move(a), std::move(b)}); }
inline Value multiply(Value a, Value b) { return apply(scalar::Op::kMultiply, {std::move(a), std::move(b)}); }
inline Value divide(Value a, Value b) { return apply(scalar::Op::kDivide, {std::move(a), std::move(b)}); }
inline Value where(Value condition, Value a, Value b) {
  return apply(scalar::Op::kSelect, {std::move(condition), std::move(a), std::move(b)});
}

extern const graph::Op kCast;  // dtype
Value cast(Value x, DType dtype);

extern const graph::Op kRelu;
Value relu(Value x);

// minimum(maximum(x, low), high), with bounds of rank 0.
extern const graph::Op kClip;
Value clip(Value x, Value low, Value high);

Value sigmoid(Value x);

// x / 2 * (1 + erf(x / sqrt(2))), or its usual approximation by tanh.
extern const graph::Op kGelu;  // tanh (flag)
Value gelu(Value x, bool by_tanh);

// What FastMathTransform puts in their places.
extern const graph::Op kFastSigmoid;
extern const graph::Op kFastGelu;

// x + bias, where bias is a vector along `axis`.
extern const graph::Op kBiasAdd;  // axis
Value bias_add(Value x, Value bias, int64_t axis);

// x itself, as at inference.
extern const graph::Op kDropout;  // rate
Value dropout(Value x, double rate);

}  // namespace onefold::ops
