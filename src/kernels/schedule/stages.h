// A loop function's definition, cut into stages. A stage computes one tensor in one nest of loops.
#pragma once

#include <string>
#include <vector>

#include "graph/function.h"

namespace onefold::kernels {

struct Stage {
  std::string name;
  graph::Value value;   // A graph of primitives over the inputs and the earlier stages.
  graph::Value anchor;  // The reduction or contraction that `value` is, or only reshapes. Null for a map.

  // The extents of the loops: first the result's, then those that are reduced.
  graph::Shape spatial_extents() const;
  graph::Shape reduced_extents() const;
  // Where each of the anchor's operands is read, at a point of all the loops.
  std::vector<sym::Exprs> operand_indices(const sym::Exprs& point) const;
  // Where the result of that point lies in memory.
  sym::Expr offset(const sym::Exprs& point) const;
};

struct Stages {
  graph::Values inputs;  // The tensors among the parameters, those in tuples too.
  std::vector<Stage> stages;
  graph::Value result;
};

// Each operator gives a stage of its name: "add", "add_1". A reduction within one, as in softmax, gives
// another: "softmax_sum". Throws Unsupported if an operator has no loops, or there are too many.
Stages cut_into_stages(const graph::Function& function);

}  // namespace onefold::kernels
