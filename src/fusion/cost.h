// What fusing a producer into its users would cost in repeated work.
#pragma once

#include "fusion/partition.h"

namespace onefold::fusion {

// True if, with the region as one kernel, a broadcast would compute something expensive many times over.
bool repeats_expensive_work(const Partition& partition, const Region& region);

}  // namespace onefold::fusion
