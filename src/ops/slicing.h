// Short ways to slice and pad. Each gives x itself where nothing would change.
#pragma once

#include "ops/primitives.h"

namespace onefold::ops {

// The positions [begin, begin + count) of one axis.
Value section(const Value& x, int64_t axis, const sym::Expr& begin, const sym::Expr& count);
// Removes elements where an amount is negative. The amounts become what is left to pad.
Value crop(const Value& x, Shape& before, Shape& after);
// Pads with `fill` where an amount is positive, and crops where it is negative.
Value pad_or_crop(const Value& x, const Value& fill, Shape before, Shape after);

}  // namespace onefold::ops
