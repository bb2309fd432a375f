// Reductions over sorted axes.
#pragma once

#include "ops/primitives.h"

namespace onefold::ops {

extern const graph::Op kSum;  // axes, keepdims (flag); likewise the others
extern const graph::Op kMean;
extern const graph::Op kProd;
extern const graph::Op kMax;
extern const graph::Op kMin;
Value reduce(const graph::Op& op, Value x, Ints axes, bool keepdims);

}  // namespace onefold::ops
