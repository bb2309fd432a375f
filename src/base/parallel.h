// Spreads the compiler's own work over the CPUs.
#pragma once

#include <cstddef>
#include <functional>

namespace onefold {

// Calls `job` for each number below `count`, and rethrows the first failure.
void parallel_for(size_t count, const std::function<void(size_t)>& job);

}  // namespace onefold
