// NumPy's broadcasting, for sizes that may be symbolic. It never refuses a valid input: where two sizes may
// be equal or either may be 1, the choice is made at run time, by arithmetic in the index.
#pragma once

#include "ops/primitives.h"

namespace onefold::ops {

// The shape that both broadcast to. What cannot be proved is left as a check.
Shape broadcast_shapes(graph::Call& call, const Shape& a, const Shape& b);

// Requires that `from` broadcasts to `to` and leaves it as it is.
void require_broadcast(graph::Call& call, const Shape& from, const Shape& to);

// Where to read an axis of `size` that broadcasts to `extent`, at `position`.
sym::Expr broadcast_position(const sym::Expr& size, const sym::Expr& extent, const sym::Expr& position);

// The view of x at a shape that it is known to broadcast to.
Value broadcast_view(const Value& x, const Shape& shape);

// A map at a shape that all operands are known to broadcast to, with a view of each that needs one.
Value map_at(const Shape& shape, scalar::Op op, Values operands);

}  // namespace onefold::ops
