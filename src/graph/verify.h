// Well-formedness.
#pragma once

#include "graph/function.h"

namespace onefold::graph {

// Throws InternalError unless each node follows its inputs, each type is the one that its operator gives,
// no function, nested ones included, has a free variable, each global names a function of its declared type,
// and no size is bound twice in one function.
void verify(const Module& module);

}  // namespace onefold::graph
