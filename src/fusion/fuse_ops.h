// Groups operators into primitive functions, each of which becomes one kernel.
//
// A group has one result, and at most one core: an anchor, a reduction, a normalization or an attention. Its
// other members are injective or simpler. Between the core and the result lie only elementwise nodes that
// keep the shape and, at level 3, one chain of reshapes and transposes: each element of the core gives
// exactly one element of the result. An anchor's own operands are parameters, but for a fused dequantize and
// the widening of narrow integers.
#pragma once

#include <cstdint>

#include "graph/function.h"

namespace onefold::fusion {

struct FuseOptions {
  int level = 3;             // Below 2, each operator is a group of its own.
  int64_t max_depth = 256;   // The most operators in a group.
  bool link_params = false;  // Tensor constants go inside the groups, as scalar ones always do.
};

// The result holds only parameters, constants, tuples, projections, what runs on the host, and calls of
// functions with the flag "primitive". A group gives a tuple if it ends in a split. Groups that are there
// already stay as they are.
graph::FunctionPtr fuse_ops(const graph::FunctionPtr& function, const FuseOptions& options = {});

// Puts each group's nodes in the place of its call.
graph::FunctionPtr defuse_ops(const graph::FunctionPtr& function);

// The function that a node calls if it is a fused group, else null.
const graph::Function* group_of(const graph::Value& node);

}  // namespace onefold::fusion
