// How many CPUs this process may use.
#include <sched.h>

#include <algorithm>
#include <array>
#include <climits>
#include <fstream>
#include <sstream>

#include "base/cpu.h"

namespace onefold {
namespace {

int affinity_count() {
  std::array<cpu_set_t, 8> mask{};  // Room for the 8192 CPUs that Linux supports.
  if (sched_getaffinity(0, sizeof mask, mask.data()) != 0) return 1;
  return CPU_COUNT_S(sizeof mask, mask.data());
}

// No limit is written "max" in version 2 and -1 in version 1.
std::optional<int> quota_in(const std::string& folder, bool version2) {
  int64_t quota = 0;
  int64_t period = 0;
  if (version2) {
    std::ifstream(folder + "/cpu.max") >> quota >> period;
  } else {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::min<int64_t>(((quota - 1) / period) + 1, INT_MAX));
}

}  // namespace

std::optional<int> cgroup_cpu_quota(const std::string& membership, const std::string& mount) {
  std::optional<int> tightest;
  std::istringstream lines(membership);
  std::string id;
  std::string controllers;
  std::string path;
  while (std::getline(lines, id, ':') && std::getline(lines, controllers, ':') && std::getline(lines, path)) {
    const bool version2 = controllers.empty();
    if (!version2 && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    const std::string root = version2 ? mount : mount + "/cpu";
    // Every ancestor's limit applies. In a container only the root may be visible.
    while (true) {
      const std::optional<int> quota = quota_in(root + path, version2);
      if (quota && (!tightest || *quota < *tightest)) tightest = quota;
      const size_t slash = path.rfind('/');
      if (slash == std::string::npos) break;
      path.resize(slash);
    }
  }
  return tightest;
}

int usable_cpus() {
  static const std::optional<int> quota = [] {
    std::ostringstream membership;
    membership << std::ifstream("/proc/self/cgroup").rdbuf();
    return cgroup_cpu_quota(membership.str(), "/sys/fs/cgroup");
  }();
  return std::max(1, std::min(affinity_count(), quota.value_or(INT_MAX)));
}

}  // namespace onefold
