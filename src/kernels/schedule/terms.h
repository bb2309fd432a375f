// The body of a stage's loops, as scalar expressions.
#pragma once

#include "kernels/elements.h"
#include "kernels/schedule/stages.h"

namespace onefold::kernels {

struct Terms {
  sym::Exprs point;  // A variable for each of the stage's first loops.
  // A map's value, a reduction's term, or the two factors of a contraction. None if a loop never runs.
  loop::Exprs values;
};

// Throws Unsupported if inlined stages would be computed over and over.
Terms terms_of(const Stage& stage, Elements& elements);
// Throws as terms_of() would.
void require_terms(const Stage& stage, const graph::Values& stored);

}  // namespace onefold::kernels
