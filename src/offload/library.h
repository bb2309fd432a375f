// A shared library that is opened while the process runs.
#pragma once

#include <memory>
#include <string>

#include "base/error.h"

namespace onefold::offload {

// Copies share the library, which stays open until the last is gone.
class Library {
 public:
  // Throws Unsupported, with the loader's message.
  explicit Library(const std::string& path);

  // Null if neither it nor a library that it needs has the function.
  void* find(const char* name) const;

  // Throws Unsupported if there is no such function.
  template <typename Function>
  Function* get(const char* name) const {
    void* const address = find(name);
    if (address == nullptr) throw Unsupported("'{}' has no function {}", path_, name);
    return reinterpret_cast<Function*>(address);
  }

 private:
  std::string path_;
  std::shared_ptr<void> handle_;
};

// The message of the Unsupported that `open` throws; empty if it throws none.
template <typename Open>
std::string failure_of(const Open& open) {
  try {
    open();
    return {};
  } catch (const Unsupported& error) {
    return error.what();
  }
}

}  // namespace onefold::offload
