// A check of index maps that people wrote. Those of our own expansions and passes are right by construction.
#pragma once

#include "graph/node.h"

namespace onefold::ops {

// Throws InvalidModel if a view or a gather is seen to read outside its input, or if a view's inverse is seen
// to be wrong. With constant sizes it tries every index, up to a limit; beyond that it tries the corners.
void require_index_in_range(const graph::Node& node);

}  // namespace onefold::ops
