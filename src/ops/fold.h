// Computes tensors that depend on constants alone, quickly enough for weights.
#pragma once

#include <cstddef>

#include "base/tensor.h"
#include "graph/node.h"

namespace onefold::ops {

// `root` and all that it needs have constant shapes, and no parameter is among them. The result may share
// storage with a constant.
Tensor fold(const graph::Value& root);

// The same, into memory of the caller's.
void fold_into(const graph::Value& root, std::byte* destination);

}  // namespace onefold::ops
