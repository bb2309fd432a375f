// Well-formedness.
#pragma once

#include "graph/function.h"

namespace onefold::graph {

// Throws InternalError unless each node follows its inputs, each type is the one that its operator gives,
// and no function, fused ones included, has a free variable.
void verify(const Module& module);

}  // namespace onefold::graph
