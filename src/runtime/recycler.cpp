#include "runtime/recycler.h"

#include <atomic>

namespace onefold::runtime {
namespace {

// Below this, malloc keeps freed memory itself.
constexpr size_t kSmallestKept = 64 << 10;

bool can_serve(const std::shared_ptr<Bytes>& block, size_t size) {
  return block.use_count() == 1 && block->size() >= size && block->size() / 2 <= size;
}

}  // namespace

Bytes Recycler::allocate(size_t size) {
  if (size < kSmallestKept) return Bytes::allocate(size);
  if (!can_serve(blocks_[0], size)) {
    std::swap(blocks_[0], blocks_[1]);
    if (!can_serve(blocks_[0], size)) blocks_[0] = std::make_shared<Bytes>(Bytes::allocate(size));
  }
  std::atomic_thread_fence(std::memory_order_acquire);  // The last holder's reads come before our writes.
  return {blocks_[0], blocks_[0]->data(), size};
}

}  // namespace onefold::runtime
