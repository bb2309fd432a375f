// The reference evaluator: slow, and written to be obviously right.
#pragma once

#include <vector>

#include "base/tensor.h"
#include "graph/function.h"

namespace onefold::ops {

// Gives the fields of a tuple result, or else the one result. Symbolic sizes take their values from the
// inputs. Throws InvalidInput if an entry check fails or an index is out of range.
std::vector<Tensor> evaluate(const graph::Function& function, const std::vector<Tensor>& inputs);

}  // namespace onefold::ops
