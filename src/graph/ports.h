// A module as a model: the inputs and outputs of its function "main".
#pragma once

#include <string>
#include <vector>

#include "graph/function.h"

namespace onefold::graph {

struct Port {
  std::string name;
  Type type;
};

// Both throw InvalidModel if there is no "main".
std::vector<Port> inputs_of(const Module& module);
std::vector<Port> outputs_of(const Module& module);

}  // namespace onefold::graph
