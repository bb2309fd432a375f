// Why fusion stopped where it did.
#pragma once

#include <string>
#include <string_view>

#include "graph/node.h"

namespace onefold::fusion {

// The attribute in which a group keeps the reason that it did not join its users.
inline constexpr std::string_view kBoundaryKey = "boundary";

// A short reason, such as "an anchor takes no producers". Both nodes are calls that fuse_ops made.
std::string why_apart(const graph::Value& producer, const graph::Value& consumer);

}  // namespace onefold::fusion
