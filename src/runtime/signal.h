// A word that threads wait on: they spin, then yield, then sleep.
#pragma once

#include <atomic>
#include <cstdint>

namespace onefold::runtime {

// Two cache lines, as CPUs fetch them in pairs. Data that different threads write is kept this far apart.
inline constexpr int kSharingDistance = 128;

class alignas(kSharingDistance) Signal {
 public:
  uint32_t value() const { return value_.load(); }
  // Wraps, and wakes the sleepers.
  void add(uint32_t amount);
  // Returns the new value.
  uint32_t wait_while(uint32_t old);

 private:
  std::atomic<uint32_t> value_ = 0;
  std::atomic<int> sleepers_ = 0;
};

}  // namespace onefold::runtime
