// Moves the nodes that back ends claim into regions: functions of the module, named backend_0, backend_1 ...
//
// A region has the attributes "backend" and "symbol". It takes tensors, and gives one or a tuple of them.
// Each of its symbolic sizes stands alone as a size of a parameter; where the inputs do not see to that, it
// has one more, which is empty and has the shape [0, the missing sizes...].
#pragma once

#include <functional>
#include <string>
#include <unordered_map>

#include "graph/function.h"

namespace onefold::passes {

struct Claims {
  graph::FunctionPtr function;                           // In the place of the one that was offered.
  std::unordered_map<graph::Value, std::string> owners;  // Of some of its nodes.
};

struct RegionRules {
  bool merge = true;            // Otherwise each claimed node is a region of its own.
  bool bind_constants = false;  // Constants go inside, and are not parameters.
};

// `claim` is offered each function that is not itself a region, and each branch, loop body and closure. A
// field of a claimed tuple goes with it. No region reaches across an effect.
graph::Module outline_regions(graph::Module module,
                              const std::function<Claims(const graph::FunctionPtr&)>& claim,
                              RegionRules rules);

// Whether a region may hold the node: it computes tensors from tensors, and does nothing else.
bool can_be_claimed(const graph::Value& node);

// The pattern's name if the node calls a composite that is not yet fused; else empty.
std::string composite_name(const graph::Node& node);

}  // namespace onefold::passes
