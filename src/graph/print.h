// The graph as text, for people.
#pragma once

#include <string>

#include "graph/function.h"

namespace onefold::graph {

std::string to_string(const Function& function);
std::string to_string(const Module& module);

}  // namespace onefold::graph
