#include "offload/dnnl/api.h"

#ifdef ONEFOLD_HAS_DNNL

#include <dlfcn.h>
#include <pthread.h>

#include <new>

namespace onefold::offload::dnnl {
namespace {

constexpr int kSoftPause = 1;

int (*end_idle_threads)(int) = nullptr;

// The one that oneDNN was bound to: another library may have put its own OpenMP in the global scope.
template <typename Function>
Function* openmp(const Library& library, const char* name) {
  void* const global = dlsym(RTLD_DEFAULT, name);
  return global != nullptr ? reinterpret_cast<Function*>(global) : library.get<Function>(name);
}

}  // namespace

Api::Api()
    : parallel(openmp<void(void (*)(void*), void*, unsigned, unsigned)>(library, "GOMP_parallel")),
      thread_limit(openmp<int()>(library, "omp_get_max_threads")),
      set_thread_limit(openmp<void(int)>(library, "omp_set_num_threads")) {
  if (engine_create(&engine, dnnl_cpu, 0) != dnnl_success)
    throw Unsupported("oneDNN has no engine for this CPU");
  // GNU OpenMP would wait for ever, in the child of a fork, for threads that did not come along.
  end_idle_threads = openmp<int(int)>(library, "omp_pause_resource_all");
  pthread_atfork([] { end_idle_threads(kSoftPause); }, nullptr, nullptr);
}

// Never destroyed: the library's threads outlive us.
const Api& api() {
  static const auto* const instance = new Api();
  return *instance;
}

void check(dnnl_status_t status, const char* what) {
  if (status == dnnl_out_of_memory) throw std::bad_alloc();
  if (status != dnnl_success) throw Unsupported("oneDNN could not {}: {}", what, api().status2str(status));
}

}  // namespace onefold::offload::dnnl

#endif
