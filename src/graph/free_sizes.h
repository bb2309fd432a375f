// The symbolic sizes that a function uses and gives no value to: see graph/sizes.h.
#pragma once

#include <set>
#include <string>

#include "graph/function.h"

namespace onefold::graph {

// Their names. A model that has any cannot run.
std::set<std::string> free_sizes(const Function& function);

}  // namespace onefold::graph
