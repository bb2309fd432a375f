// Constant operands in the order in which kernels read them. These only build graphs: the folding happens
// when the weights are written out.
#pragma once

#include "graph/node.h"
#include "kernels/dot_plan.h"

namespace onefold::kernels {

// packed[batch..., panel, summed..., c] = weights[index], at column = panel * width + c, and 0 past the last
// column. `index` is written in the variables `batch`, `summed` and `column`, one to an axis.
graph::Value pack_panels(const graph::Value& weights, const sym::Exprs& index, const sym::Exprs& batch,
                         const sym::Exprs& summed, const sym::Expr& column, int64_t width);
// From such panels, each `depth` deep, to [panel, word, width, element] in the plan's type, filled up with
// zeros.
graph::Value pack_words(const graph::Value& panels, int64_t depth, int64_t words, const DotPlan& plan);

graph::Value zero_floats(int64_t count);
graph::Value float_table(const std::vector<double>& values);

}  // namespace onefold::kernels
