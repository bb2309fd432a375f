// The option `state`: pairs of an input and an output that a context of the runtime holds between runs.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "driver/assemble.h"

namespace onefold::driver {

// `names` gives an output for each input. Throws InvalidInput unless it can take that input's place.
std::vector<kernels::StatePair> find_state(const graph::Module& module,
                                           const std::map<std::string, std::string>& names);

// Takes these ports away from the program, and gives their launches the state's buffers instead.
void hold_state(const std::vector<kernels::StatePair>& pairs, Assembly& assembly);

}  // namespace onefold::driver
