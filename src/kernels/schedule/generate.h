// Kernels with exactly the loops that a schedule asks for.
#pragma once

#include <functional>

#include "graph/function.h"
#include "kernels/kernel.h"

namespace onefold::kernels {

// Whether the node calls a function that has been scheduled by hand.
bool is_scheduled(const graph::Node& node);

// Hands each stage's kernel to `launch`, with a new value that stands for what it writes. Gives the
// function's result, in such values and the arguments.
graph::Value lower_scheduled(const graph::Node& call, const graph::Values& arguments,
                             const target::Target& target,
                             const std::function<void(Kernel, const graph::Value&)>& launch);

}  // namespace onefold::kernels
