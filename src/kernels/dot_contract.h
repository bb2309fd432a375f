// Contractions of 8- and 16-bit elements, on dot instructions or the matrix unit.
#pragma once

#include "kernels/dot_plan.h"

namespace onefold::kernels {

// Nothing if the root needs several of the contraction's elements at once.
std::optional<Kernel> dot_contract_kernel(const Problem& problem, const graph::Value& contraction,
                                          const Columns& columns, const DotPlan& plan);

}  // namespace onefold::kernels
