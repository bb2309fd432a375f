// A reduction whose vectors lie along a kept axis, so that each lane has a result of its own: pooling,
// depthwise convolution, column sums.
#pragma once

#include "kernels/reduction.h"

namespace onefold::kernels {

// `axis` is one of the kept axes, or a constant if there is none. Gives the schedule in words.
std::string emit_reduce_across(loop::Builder& builder, const target::Target& target,
                               const Reduction& reduction, const sym::Expr& axis);

}  // namespace onefold::kernels
