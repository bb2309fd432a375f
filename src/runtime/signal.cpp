#include "runtime/signal.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>
#include <climits>

#include "base/cpu.h"

namespace onefold::runtime {
namespace {

// Most waits within a run end in the first period. The second bridges the gap between runs, and lets a thread
// with work have the CPU. Both are times, as the cost of a pause varies tenfold between CPUs.
constexpr std::chrono::microseconds kSpinTime{100};
constexpr std::chrono::microseconds kAwakeTime{1000};
constexpr int kSpinsPerClockReading = 32;

void futex(std::atomic<uint32_t>& word, int operation, uint32_t argument) {
  syscall(SYS_futex, &word, operation, argument, nullptr, nullptr, 0);
}

}  // namespace

void Signal::add(uint32_t amount) {
  value_ += amount;
  if (sleepers_ > 0) futex(value_, FUTEX_WAKE_PRIVATE, INT_MAX);
}

uint32_t Signal::wait_while(uint32_t old) {
  const auto start = std::chrono::steady_clock::now();
  while (true) {
    for (int i = 0; i < kSpinsPerClockReading; ++i) {
      if (const uint32_t now = value(); now != old) return now;
      relax_cpu();
    }
    const auto waited = std::chrono::steady_clock::now() - start;
    if (waited > kAwakeTime) {
      ++sleepers_;
      futex(value_, FUTEX_WAIT_PRIVATE, old);
      --sleepers_;
    } else if (waited > kSpinTime) {
      sched_yield();
    }
  }
}

}  // namespace onefold::runtime
