// The reference evaluator: slow, and written to be obviously right.
#pragma once

#include <functional>
#include <vector>

#include "base/tensor.h"
#include "graph/function.h"

namespace onefold::ops {

// Sees each tensor that a primitive gives, and may write to it unless it is a constant's.
using Adjust = std::function<void(const graph::Node&, const Tensor&)>;

// Gives the fields of a tuple result, or else the one result. Symbolic sizes take their values from the
// inputs. Throws InvalidInput if a check fails, an index is out of range or calls nest too deeply.
std::vector<Tensor> evaluate(const graph::Function& function, const std::vector<Tensor>& inputs,
                             const Adjust& adjust = {});
// The same for "main", which may call the other functions.
std::vector<Tensor> evaluate(const graph::Module& module, const std::vector<Tensor>& inputs,
                             const Adjust& adjust = {});

}  // namespace onefold::ops
