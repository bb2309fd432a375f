// A group of reductions as scalar expressions, before any order of loops is chosen.
#pragma once

#include <optional>

#include "kernels/elements.h"

namespace onefold::kernels {

// For each value of the kept axes, each pass runs over the reduced axes in turn, and then the result is
// stored.
struct Reduction {
  struct Pass {
    scalar::Op op;
    loop::Expr term;
    loop::Expr total;  // Stands for this pass's result in later terms and in `value`.

    // 16-bit floats accumulate in float32.
    DType accumulator_type() const { return is_half(term->dtype) ? DType::kF32 : term->dtype; }
    loop::Expr identity() const { return loop::constant(scalar::identity(op, accumulator_type())); }
    // One step. `element` is an instance of `term`.
    loop::Expr accumulate(const loop::Expr& sum, const loop::Expr& element) const;
  };

  sym::Exprs kept;
  sym::Exprs reduced;
  std::vector<Pass> passes;
  loop::Buffer out;
  sym::Expr offset;
  loop::Expr value;
  bool keeps_shape = false;  // The result has an element for each reduced position too, as in softmax.

  // Of all passes, for one value of the kept axes and one lane.
  int64_t cost() const;
};

std::optional<Reduction> find_reduction(const Problem& problem, Elements& elements);

}  // namespace onefold::kernels
