// exp, erf and tanh of float32 to about four digits, with no division and no choice between ranges.
// NaN gives NaN.
#pragma once

#include "loop/expr.h"

namespace onefold::kernels {

// Within 1e-4, relative. A result too small to be a normal number is 0, and one too large is infinity.
loop::Expr fast_exp(const loop::Expr& x);
// The same, without the guard against overflow.
loop::Expr fast_exp_nonpositive(const loop::Expr& x);

// Within 1e-4, absolute. Both are odd, keep the sign of zero, and reach 1 exactly but never pass it.
loop::Expr fast_erf(const loop::Expr& x);
loop::Expr fast_tanh(const loop::Expr& x);

}  // namespace onefold::kernels
