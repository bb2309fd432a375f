#include "runtime/regions.h"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "base/cpu.h"
#include "base/error.h"
#include "base/integer.h"
#include "runtime/code.h"

namespace onefold::runtime {
namespace {

// Enough to even out the threads' loads, and few enough that neighbouring tasks stay on one thread.
constexpr int64_t kChunksPerThread = 4;

std::atomic<BackendRuntime (*)(const std::string&)> finder = nullptr;

BackendRuntime find_backend(const std::string& name) {
  if (const auto find = finder.load()) return find(name);
  throw Unsupported("the model needs the back end '{}', and this program was linked without back ends", name);
}

struct LentJob {
  const Job& job;
  int64_t chunk = 1;
  std::atomic<int64_t> next = 0;
  std::atomic<size_t> threads = 0;
  std::atomic<bool> failed = false;

  void work() {
    const DefaultFloatMode float_mode;
    std::byte* const scratch = job.scratch + (threads++ * job.scratch_stride);
    std::memset(scratch, 0, sizeof(int64_t));
    for (int64_t begin = next.fetch_add(chunk); begin < job.tasks; begin = next.fetch_add(chunk)) {
      const int64_t end = std::min(begin + chunk, job.tasks);
      if (job.kernel(job.buffers, job.sizes, begin, end, scratch, routines()) != 0) failed = true;
    }
  }
};

}  // namespace

void set_backend_finder(BackendRuntime (*find)(const std::string& name)) { finder = find; }

Regions::Regions(const Fold& fold, int threads) : program_(fold.program), threads_(threads) {
  std::vector<BackendRuntime> backends;
  for (const std::string& name : program_.backends) backends.push_back(find_backend(name));
  for (const Region& region : program_.regions) {
    StoredRegion stored{region.name, region.code, {}, threads};
    for (const Constant& constant : region.constants) {
      const size_t size = element_count(constant.shape) * byte_size(constant.dtype);
      stored.constants.emplace_back(constant.dtype, constant.shape,
                                    fold.weights.slice(constant.offset, size));
    }
    const BackendRuntime& backend = backends[region.backend];
    if (spread_ == nullptr) spread_ = backend.spread;
    try {
      loaded_.emplace_back().runner = backend.load(stored);
    } catch (Error& error) {
      error.add_context(fmt::format("cannot load the region '{}'", region.name));
      throw;
    }
  }
}

void Regions::run(size_t region, const RegionCall& call) const {
  const std::scoped_lock lock(loaded_[region].mutex);
  try {
    loaded_[region].runner(call);
  } catch (Error& error) {
    error.add_context(fmt::format("region '{}'", program_.regions[region].name));
    throw;
  }
}

bool Regions::run_lent(const Job& job) const {
  LentJob lent{job, ceil_div(job.tasks, kChunksPerThread * threads_)};
  spread_(threads_, [](void* data) { static_cast<LentJob*>(data)->work(); }, &lent);
  return !lent.failed;
}

}  // namespace onefold::runtime
