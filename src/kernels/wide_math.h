// sin, cos and power of float32, worked out in float64 so that they vectorise and stay within 1 ulp.
#pragma once

#include "loop/expr.h"

namespace onefold::kernels {

loop::Expr sine(const loop::Expr& x);
loop::Expr cosine(const loop::Expr& x);
loop::Expr power(const loop::Expr& x, const loop::Expr& y);

}  // namespace onefold::kernels
