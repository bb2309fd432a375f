#include <algorithm>
#include <list>

#include "base/archive.h"
#include "offload/dnnl/dnnl.h"
#include "offload/dnnl/schedule.h"

namespace onefold::offload::dnnl {

#ifdef ONEFOLD_HAS_DNNL

namespace {

// A text model meets many lengths. oneDNN has a cache of kernels of its own, so a schedule is quickly remade.
constexpr size_t kMostSchedules = 16;

// The limit belongs to the calling thread, which may have other uses for OpenMP.
class ThreadLimit {
 public:
  explicit ThreadLimit(int threads) { api().set_thread_limit(threads); }
  ThreadLimit(const ThreadLimit&) = delete;
  ThreadLimit& operator=(const ThreadLimit&) = delete;
  ~ThreadLimit() { api().set_thread_limit(saved_); }

 private:
  int saved_ = api().thread_limit();
};

class LoadedRegion {
 public:
  explicit LoadedRegion(const runtime::StoredRegion& region)
      : shared_{from_archive<Recipe>(region.code), region.constants,
                make("make a stream", api().stream_destroy, api().stream_create, api().engine,
                     dnnl_stream_default_flags)},
        threads_(region.threads) {}

  void run(const runtime::RegionCall& call) {
    const ThreadLimit limit(threads_);
    Ints sizes(call.sizes.begin(), call.sizes.end());
    const auto found = std::ranges::find(schedules_, sizes, &decltype(schedules_)::value_type::first);
    if (found != schedules_.end()) {
      schedules_.splice(schedules_.begin(), schedules_, found);
    } else {
      schedules_.emplace_front(std::move(sizes), Schedule(shared_, call));
      if (schedules_.size() > kMostSchedules) schedules_.pop_back();
    }
    schedules_.front().second.run(shared_, call);
  }

 private:
  Shared shared_;
  int threads_;
  std::list<std::pair<Ints, Schedule>> schedules_;  // The last used comes first.
};

}  // namespace

std::string missing_library() {
  const std::string failure = failure_of(api);
  return failure.empty() ? "" : failure + "; install oneDNN 2, which is Debian's libdnnl2";
}

runtime::BackendRuntime backend_runtime() {
  return {
      .load = [](const runtime::StoredRegion& region) -> runtime::Runner {
        return std::bind_front(&LoadedRegion::run, std::make_shared<LoadedRegion>(region));
      },
      .spread = [](int threads, void (*work)(void*), void* data) { api().parallel(work, data, threads, 0); }};
}

#else

std::string missing_library() {
  return "Onefold was built without the headers of oneDNN 2.3 or a later 2.x, which Debian 12 has as "
         "libdnnl-dev";
}

runtime::BackendRuntime backend_runtime() { return {}; }

#endif

}  // namespace onefold::offload::dnnl
