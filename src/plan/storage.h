// The arena's plan for the values of a function, in a form that people can read.
#pragma once

#include <unordered_map>

#include "graph/function.h"

namespace onefold::plan {

struct Placement {
  std::string device;
  Ints storages;  // One for a tensor, and one for each tensor in a tuple.
};

struct StoragePlan {
  sym::Exprs bytes;  // Of each storage.
  // Of the values that kernels compute. Parameters, constants and what the host makes have memory already.
  std::unordered_map<const graph::Node*, Placement> placements;
};

// Values on one device share a storage if their lives do not overlap. One that the function returns, or that
// the host takes, shares with none. A value is on the CPU unless on_device or device_copy says otherwise.
StoragePlan plan_storage(const graph::Function& function);

}  // namespace onefold::plan
