// The tables of SimplifyExpr. Each rule gives the same bits, unless its comment says otherwise.
#pragma once

#include "passes/matching.h"

namespace onefold::passes {

// Reshapes, transposes, slices, pads and the like.
Rules movement_rules();
// Elementwise operators.
Rules algebra_rules();
// What matrix products and convolutions can take over from their neighbours.
Rules anchor_rules();

}  // namespace onefold::passes
