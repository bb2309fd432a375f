#include "runtime/state.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <new>

#include "base/error.h"

namespace onefold::runtime {
namespace {

constexpr size_t kSmallestMapping = 64 << 10;

}  // namespace

HeldState::Buffer::~Buffer() {
  if (start_ != nullptr) munmap(start_, size_);
}

void HeldState::Buffer::reserve(size_t size) {
  if (start_ != nullptr && size <= size_) return;
  size = std::max({size, 2 * size_, kSmallestMapping});
  void* const start = start_ == nullptr
                          ? mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                          : mremap(start_, size_, size, MREMAP_MAYMOVE);
  if (start == MAP_FAILED) throw std::bad_alloc();
  start_ = start;
  size_ = size;
}

void HeldState::Buffer::swap(Buffer& other) {
  std::swap(start_, other.start_);
  std::swap(size_, other.size_);
}

HeldState::HeldState(const Stage& stage) : stage_(stage), buffers_(2 * stage.states.size()) {}

void HeldState::reset() {
  sizes_.clear();
  has_run_ = false;
}

std::map<std::string, int64_t> HeldState::sizes() const {
  std::map<std::string, int64_t> named;
  for (size_t i = 0; i < stage_.carried.size(); ++i)
    named[stage_.symbols[stage_.carried[i].symbol]] = has_run_ ? sizes_[i] : 0;
  return named;
}

void HeldState::rewind(const std::string& name, int64_t size) {
  const auto found = std::ranges::find_if(
      stage_.carried, [&](const Carried& carried) { return stage_.symbols[carried.symbol] == name; });
  if (found == stage_.carried.end() || found->can_rewind == 0)
    throw InvalidInput("'{}' is not a size along which all of the state grows in place", name);
  const int64_t held = sizes().at(name);
  if (size < 0 || size > held) throw InvalidInput("'{}' is {}, and cannot go back to {}", name, held, size);
  if (has_run_) sizes_[found - stage_.carried.begin()] = size;
}

void HeldState::make_room(const Ints& sizes) {
  for (size_t i = 0; i < stage_.states.size(); ++i) {
    const State& state = stage_.states[i];
    if (sizes[state.bytes] < 0) throw InvalidInput("the state '{}' would have a negative size", state.name);
    buffers_[2 * i].reserve(sizes[state.bytes]);
    if (state.in_place == 0) buffers_[(2 * i) + 1].reserve(sizes[state.bytes]);
    if (!has_run_) std::memset(address(2 * i), 0, sizes[state.bytes]);
  }
}

void HeldState::advance(const Ints& sizes) {
  sizes_.resize(stage_.carried.size());
  for (size_t i = 0; i < sizes_.size(); ++i) sizes_[i] = sizes[stage_.carried[i].next];
  for (size_t i = 0; i < stage_.states.size(); ++i) {
    if (stage_.states[i].in_place == 0) buffers_[2 * i].swap(buffers_[(2 * i) + 1]);
  }
  has_run_ = true;
}

}  // namespace onefold::runtime
