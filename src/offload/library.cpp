#include "offload/library.h"

#include <dlfcn.h>

namespace onefold::offload {

Library::Library(const std::string& path) : path_(path) {
  void* const handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) throw Unsupported("{}", dlerror());  // NOLINT(concurrency-mt-unsafe): it is in glibc
  handle_.reset(handle, dlclose);
}

void* Library::find(const char* name) const { return dlsym(handle_.get(), name); }

}  // namespace onefold::offload
