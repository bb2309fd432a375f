// Storage for one output of a model, over many runs.
//
// Fresh pages cost a fault and a fill each, which for a large output can rival the kernel that writes it. So
// a block is used again once the caller has dropped every reference to it.
#pragma once

#include <array>
#include <cstddef>
#include <memory>

#include "base/bytes.h"

namespace onefold::runtime {

class Recycler {
 public:
  Bytes allocate(size_t size);

 private:
  // Two, since a loop usually holds the last result while it computes the next.
  std::array<std::shared_ptr<Bytes>, 2> blocks_;
};

}  // namespace onefold::runtime
