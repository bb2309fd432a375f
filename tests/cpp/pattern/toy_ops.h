// Operators for testing the matcher, which knows of none.
#pragma once

#include "graph/function.h"
#include "graph/structure.h"

namespace onefold::pattern {

inline graph::Type first_type(graph::Call& call) { return call.tensor(0)->type; }

inline const graph::Op kPlus{.name = "plus", .infer = first_type, .commutative = true};
inline const graph::Op kMinus{.name = "minus", .infer = first_type};
inline const graph::Op kFlip{.name = "flip", .infer = first_type};

inline graph::Value variable() { return graph::parameter("x", graph::Type::tensor(DType::kF32, {})); }
inline graph::Value number(double value) {
  return graph::constant(Tensor::scalar(Number::from_double(DType::kF32, value)));
}
inline graph::Value plus(const graph::Value& a, const graph::Value& b) { return make(kPlus, {a, b}); }
inline graph::Value minus(const graph::Value& a, const graph::Value& b) { return make(kMinus, {a, b}); }
inline graph::Value flip(const graph::Value& a) { return make(kFlip, {a}); }

}  // namespace onefold::pattern
