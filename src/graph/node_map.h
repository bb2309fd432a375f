// A map from nodes, by address, for walks over whole functions.
//
// std::unordered_map allocates each entry apart, and on a graph that outgrows the cache those entries cost
// more than the walk. Here they lie in one array, and nodes that are neighbours in memory are so in the
// array.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "base/error.h"

namespace onefold::graph {

struct Node;

// Adding or erasing an entry may move the others.
template <typename T>
class NodeMap {
 public:
  explicit NodeMap(size_t expected = 0) : slots_(std::bit_ceil(std::max(2 * expected, kLeastSlots))) {}

  // Null if there is none.
  const T* find(const Node* node) const {
    const Slot& slot = slots_[place_of(node)];
    return slot.node == nullptr ? nullptr : &slot.value;
  }
  T* find(const Node* node) { return const_cast<T*>(std::as_const(*this).find(node)); }

  bool contains(const Node* node) const { return find(node) != nullptr; }

  T& at(const Node* node) {
    T* const value = find(node);
    ONEFOLD_CHECK(value != nullptr);
    return *value;
  }

  // The node's entry, and whether it is new.
  std::pair<T&, bool> insert(const Node* node) {
    if (2 * count_ >= slots_.size()) grow();
    Slot& slot = slots_[place_of(node)];
    const bool is_new = std::exchange(slot.node, node) == nullptr;
    count_ += size_t{is_new};
    return {slot.value, is_new};
  }
  T& operator[](const Node* node) { return insert(node).first; }

  // Closes the gap with later entries whose search passes through it.
  void erase(const Node* node) {
    size_t gap = place_of(node);
    if (slots_[gap].node == nullptr) return;
    for (size_t next = wrap(gap + 1); slots_[next].node != nullptr; next = wrap(next + 1)) {
      if (wrap(next - home_of(slots_[next].node)) >= wrap(next - gap))
        slots_[std::exchange(gap, next)] = std::move(slots_[next]);
    }
    slots_[gap] = {};
    --count_;
  }

 private:
  static constexpr size_t kLeastSlots = 8;

  struct Slot {
    const Node* node = nullptr;
    T value{};
  };

  size_t wrap(size_t place) const { return place & (slots_.size() - 1); }

  // Each page of memory is scattered as a whole. A node and what it owns take about 256 bytes or more.
  size_t home_of(const Node* node) const {
    const auto address = reinterpret_cast<uintptr_t>(node);
    return wrap(((uint64_t{address >> 12} * 0x9e3779b97f4a7c15) >> 32) + ((address >> 8) & 15));
  }

  // Where the node is, or else where it would go.
  size_t place_of(const Node* node) const {
    size_t place = home_of(node);
    while (slots_[place].node != node && slots_[place].node != nullptr) place = wrap(place + 1);
    return place;
  }

  void grow() {
    for (Slot& slot : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
      if (slot.node != nullptr) slots_[place_of(slot.node)] = std::move(slot);
    }
  }

  std::vector<Slot> slots_;
  size_t count_ = 0;
};

}  // namespace onefold::graph
