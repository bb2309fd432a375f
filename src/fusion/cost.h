// What fusing a producer into its users would cost in repeated work.
#pragma once

#include "fusion/partition.h"

namespace onefold::fusion {

// True if, with the region as one kernel, a broadcast would compute something expensive many times over.
bool repeats_expensive_work(const Partition& partition, const Region& region);

// A kernel holds a copy of a node for each view through which it is read, and a row of diamonds with views in
// them would double that at each step.
inline constexpr size_t kMostCopies = 32;
// Group::copies of the region as one group, or some number above the limit.
size_t copies_if_merged(const Partition& partition, const Region& region);

}  // namespace onefold::fusion
