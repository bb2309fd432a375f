// The pieces from which functions of float32 are spelled out.
#pragma once

#include <initializer_list>
#include <span>

#include "loop/expr.h"

namespace onefold::kernels::float32 {

using loop::Expr;

inline Expr real(double value) { return loop::constant(DType::kF32, value); }
inline Expr bits(int64_t value) { return loop::constant(Number::from_int(DType::kI32, value)); }
inline Expr absolute(const Expr& x) { return loop::apply(scalar::Op::kAbs, {x}); }
inline Expr at_most(const Expr& x, double limit) {
  return loop::apply(scalar::Op::kMinimum, {x, real(limit)});
}
inline Expr at_least(const Expr& x, double limit) {
  return loop::apply(scalar::Op::kMaximum, {x, real(limit)});
}

// The lowest power comes first.
inline Expr polynomial(const Expr& x, std::initializer_list<double> coefficients) {
  const std::span<const double> c(coefficients);
  Expr sum = real(c.back());
  for (size_t i = c.size() - 1; i-- > 0;) sum = loop::multiply_add(sum, x, real(c[i]));
  return sum;
}

// `magnitude` is not negative.
inline Expr with_sign_of(const Expr& x, const Expr& magnitude) {
  const Expr sign = loop::apply(scalar::Op::kAnd, {loop::bitcast(x, DType::kI32), bits(0x80000000)});
  return loop::bitcast(loop::apply(scalar::Op::kOr, {loop::bitcast(magnitude, DType::kI32), sign}),
                       DType::kF32);
}

}  // namespace onefold::kernels::float32
