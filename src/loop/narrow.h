// Conversions to and from the narrow types, spelled out in bit operations: no CPU of ours has them.
#pragma once

#include "loop/expr.h"

namespace onefold::loop {

// As Number::cast, where at least one of the two types is narrow.
Expr convert_narrow(const Expr& x, DType dtype);

}  // namespace onefold::loop
