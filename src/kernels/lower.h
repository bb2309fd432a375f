// From a function of fused groups to a list of kernels.
#pragma once

#include <vector>

#include "graph/function.h"
#include "kernels/kernel.h"

namespace onefold::kernels {

struct Launch {
  Kernel kernel;
  graph::Value result;  // The one buffer that it writes.
  graph::Value group;   // The call that it comes from; null for a copy into an output.
  // An external call has no loops, and may write these too. Its buffers are its inputs and then its results.
  graph::Values further_results;
};

// Each buffer of a launch is a parameter, the result of a launch, or else a constant graph.
struct Lowered {
  std::vector<Launch> launches;
  graph::Values outputs;  // Results of launches, all different.
};

// By position. The output of one run is the input of the next.
struct StatePair {
  size_t input = 0;
  size_t output = 0;
};

// A group normally becomes one launch; one that no generator takes whole is cut at its anchors. With
// `alias_reshapes`, a group that only reshapes becomes none. Where an output of `state` only appends to its
// input, it is the blocks of kernels/append.h, and the input is not read.
Lowered lower(const graph::Function& function, const target::Target& target, bool alias_reshapes,
              const std::vector<StatePair>& state = {});

}  // namespace onefold::kernels
