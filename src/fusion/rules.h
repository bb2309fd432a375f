// The fusion rules: which groups join, and in what order.
#pragma once

#include "fusion/fuse_ops.h"
#include "fusion/partition.h"

namespace onefold::fusion {

// Merges all that the level allows, and leaves in each group the reason that it ends where it does.
void merge_groups(Partition& partition, const FuseOptions& options);

}  // namespace onefold::fusion
