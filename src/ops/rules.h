// What type rules and expansions share: checks of their arguments, and small pieces of graph.
#pragma once

#include "ops/primitives.h"

namespace onefold::ops {

// These throw InvalidModel.
void require_inputs(const graph::Call& call, size_t count);
void require_float(const Value& x);
void require_same_dtype(const Value& a, const Value& b);
void require_length(size_t length, int64_t wanted, std::string_view what);
// The attribute "axis", which must be an axis of x.
int64_t axis_of(const graph::Call& call, const Value& x);
// The attribute "axes", which must be axes of x in rising order.
const Ints& axes_of(const graph::Call& call, const Value& x);
// The attribute "shape", whose sizes must not be negative.
const Shape& shape_of(graph::Call& call);
// Requires two sizes to be equal, and gives the simpler.
sym::Expr unify(graph::Call& call, const sym::Expr& a, const sym::Expr& b, std::string_view what);

// begin, begin + 1, ... end - 1
Ints range(int64_t begin, int64_t end);

// A size as a tensor of rank 0.
Value size_value(DType dtype, const sym::Expr& size);
// How many elements of x each result of a reduction over `axes` stands for, in x's type.
Value reduced_count(const Value& x, const Ints& axes);

// 16-bit floats become float32; other types stay.
Value widened(const Value& x);
// x itself if it has that type already.
Value converted(const Value& x, DType dtype);

// The primitive view that reshapes x. The caller sees to it that the element counts are equal.
Value reshaped(const Value& x, const Shape& shape);

}  // namespace onefold::ops
