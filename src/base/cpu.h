// The CPU probe: what this process may run on.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace onefold {

struct HostCpu {
  std::string brand;
  // By LLVM's names ("sse4.2", "avx2", "fma", "avx512f"), and only those that the operating system has
  // enabled.
  std::vector<std::string> features;
  int64_t l1_bytes = 0;  // Data cache of one core.
  int64_t l2_bytes = 0;
};

const HostCpu& host_cpu();

// The number of CPUs that the affinity mask and the cgroup quota allow; at least 1.
int usable_cpus();

}  // namespace onefold
