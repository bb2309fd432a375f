// Cuts a function with control flow into what the host does, and the straight stretches of kernels between.
#pragma once

#include <vector>

#include "graph/function.h"

namespace onefold::plan {

// Kernels that run one after the other, as a model without control flow does.
struct Stretch {
  // Takes the tensors of `inputs`, fields included, and gives the tuple of those of `outputs`. It also makes
  // the checks on sizes that are due, so it may have inputs that it does not read, and no kernels.
  graph::FunctionPtr function;
  graph::Values inputs;
  graph::Values outputs;
};

struct Step {
  graph::Value node;  // For the host; null for a stretch. A constant is here if the host reads it.
  Stretch stretch;

  // What it reads of the parameters and of earlier steps' results.
  graph::Values reads() const;
};

// Whether a function needs the host at all.
bool is_straight(const graph::Function& function);

// In the order in which they run. A stretch ends only where the host needs one of its results.
std::vector<Step> cut_into_steps(const graph::Function& function);

}  // namespace onefold::plan
