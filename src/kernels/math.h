// exp, log, erf and tanh of float32 as polynomials, so that they vectorise. Each is within 4 ulp.
#pragma once

#include "loop/expr.h"

namespace onefold::kernels {

// As loop::apply, but spelled out where we have a polynomial.
loop::Expr apply_math(scalar::Op op, loop::Exprs operands);

// exp(x) for x <= 0 or NaN, with results too small to be normal flushed to 0. For softmax weights, where
// subnormal numbers change nothing and are slow on many CPUs.
loop::Expr exp_of_nonpositive(const loop::Expr& x);

}  // namespace onefold::kernels
