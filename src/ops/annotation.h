// Operators that give their input back, and say something to a pass.
#pragma once

#include "graph/node.h"

namespace onefold::ops {

// What computes x and what uses the result never share a fused group. Fusion removes it.
extern const graph::Op kStopFusion;
graph::Value stop_fusion(graph::Value x);

}  // namespace onefold::ops
