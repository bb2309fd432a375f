// A batch norm as a scale and a shift.
#pragma once

#include "graph/node.h"

namespace onefold::passes {

// x * scale + shift. Both are vectors, with one entry for each channel.
struct Affine {
  graph::Value scale;
  graph::Value shift;
};

Affine affine_of(const graph::Node& batch_norm);

}  // namespace onefold::passes
