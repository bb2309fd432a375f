// A reduction whose vectors lie along its innermost reduced axis: row sums, softmax, layer norm.
#pragma once

#include "kernels/reduction.h"

namespace onefold::kernels {

// Gives the schedule in words.
std::string emit_reduce_along(loop::Builder& builder, const target::Target& target,
                              const Reduction& reduction);

}  // namespace onefold::kernels
