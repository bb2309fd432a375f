// The passes that come with Onefold. Each has a file of its own, and runs from level 1.
#pragma once

#include "passes/pass.h"
#include "pattern/rewrite.h"

namespace onefold::passes {

// Computes what depends on constants alone, but for large broadcasts and large products.
Pass fold_constant();
// Merges equal nodes and equal small constants.
Pass eliminate_common_subexpr();
// Algebra that keeps NaN, infinities and signed zeros, and chains of operators that only move elements.
Pass simplify_expr();
// Recovers layer norm and GELU from their spelled-out forms, and at level 3 attention.
Pass raise_operators();
// Folds a batch norm, or constant scales and shifts by channel, into the convolution before it.
Pass fold_batchnorm_to_conv2d();
// Turns batch norm into a scale and a shift.
Pass simplify_inference();
// Puts the channels last in each convolution and pool, and pushes the transposes out to the edges.
Pass alter_op_layout();
// At level 3, marks the convolutions that Winograd's method would finish sooner.
Pass select_winograd();

// The tables behind them.
pattern::Rules simplify_expr_rules();
pattern::Rules raise_operators_rules(int level);
pattern::Rules fold_batchnorm_rules();
pattern::Rules simplify_inference_rules();

}  // namespace onefold::passes
