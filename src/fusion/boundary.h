// Why fusion stopped where it did.
#pragma once

#include <string>

#include "graph/function.h"

namespace onefold::fusion {

using graph::kBoundaryKey;

// A short reason, such as "an anchor takes no producers". Both nodes are calls that fuse_ops made.
std::string why_apart(const graph::Value& producer, const graph::Value& consumer);

}  // namespace onefold::fusion
