// What a context keeps from one run to the next, such as a KV cache.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "base/tensor.h"
#include "runtime/program.h"

namespace onefold::runtime {

class HeldState {
 public:
  // The stage must outlive it.
  explicit HeldState(const Stage& stage);

  // Goes back to before the first run: the state is all zeros, and its sizes that no input gives are 0.
  void reset();
  // The state's symbolic sizes, by name.
  std::map<std::string, int64_t> sizes() const;
  // Forgets all but the first `size` positions along a size that grows. Throws InvalidInput.
  void rewind(const std::string& name, int64_t size);

  // One for each of Stage::carried, or none before the first run.
  const Ints& carried_sizes() const { return sizes_; }
  // Before a run with these values of Stage::sizes. It may move the buffers.
  void make_room(const Ints& sizes);
  std::byte* address(uint64_t buffer) const { return buffers_[buffer].data(); }
  // After a run that succeeded. One that failed has changed nothing that counts.
  void advance(const Ints& sizes);

 private:
  // Grows by moving pages, so nothing is copied; and takes memory only where it is written.
  class Buffer {
   public:
    Buffer() = default;
    Buffer(const Buffer&) = delete;
    Buffer& operator=(const Buffer&) = delete;
    ~Buffer();

    std::byte* data() const { return static_cast<std::byte*>(start_); }
    void reserve(size_t size);
    void swap(Buffer& other);

   private:
    void* start_ = nullptr;
    size_t size_ = 0;
  };

  const Stage& stage_;
  std::vector<Buffer> buffers_;
  Ints sizes_;
  bool has_run_ = false;
};

}  // namespace onefold::runtime
