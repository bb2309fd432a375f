#include "runtime/team.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <random>

#include "base/bytes.h"
#include "runtime/code.h"

namespace onefold::runtime {
namespace {

constexpr size_t kStride = 128;

// buffers[0] counts the visits to each task. sizes[0] numbers the launch, and task sizes[1] fails.
// Fails too if the scratch holds the note of another launch.
int32_t count_visits(void* const* buffers, const int64_t* sizes, int64_t begin, int64_t end, void* scratch,
                     const Routine* /*routines*/) {
  auto& note = *static_cast<int64_t*>(scratch);
  const bool stale = note != 0 && note != sizes[0];
  note = sizes[0];
  for (int64_t i = begin; i < end; ++i) ++static_cast<std::atomic<int>*>(buffers[0])[i];
  return static_cast<int32_t>(stale || begin >= end || (begin <= sizes[1] && sizes[1] < end));
}

class Launcher {
 public:
  explicit Launcher(int threads) : team_(threads), scratch_(Bytes::allocate(threads * kStride)) {}

  bool run(KernelFunction kernel, void* buffer, int64_t tasks, int64_t failing_task = -1) {
    const std::array<int64_t, 2> sizes{++launches_, failing_task};
    return team_.run({kernel, &buffer, sizes.data(), tasks, scratch_.mutable_data(), kStride});
  }

  bool visits_each_once(int64_t tasks, int64_t failing_task = -1) {
    std::vector<std::atomic<int>> visits(tasks);
    return run(count_visits, visits.data(), tasks, failing_task) &&
           std::ranges::all_of(visits, [](int count) { return count == 1; });
  }

 private:
  Team team_;
  Bytes scratch_;
  int64_t launches_ = 0;
};

TEST(Team, RunsEveryTaskOnce) {
  std::mt19937 random(1);
  for (const int threads : {1, 2, 3, 8}) {
    Launcher launcher(threads);
    for (int trial = 0; trial < 3000; ++trial) {
      const auto tasks = static_cast<int64_t>(1 + (random() % (trial % 2 == 0 ? 10 : 1000)));
      ASSERT_TRUE(launcher.visits_each_once(tasks)) << tasks << " tasks on " << threads << " threads";
    }
  }
}

TEST(Team, ReportsAFailureOnce) {
  Launcher launcher(3);
  for (int64_t task = 0; task < 100; ++task) {
    ASSERT_FALSE(launcher.visits_each_once(100, task));
    ASSERT_TRUE(launcher.visits_each_once(100));
  }
}

TEST(Team, SplitsAHugeCountOfTasks) {
  std::atomic<int64_t> total = 0;
  const auto add_lengths = [](void* const* buffers, auto, int64_t begin, int64_t end, auto, auto) -> int32_t {
    *static_cast<std::atomic<int64_t>*>(buffers[0]) += end - begin;
    return static_cast<int32_t>(begin < 0 || begin >= end);
  };
  EXPECT_TRUE(Launcher(3).run(add_lengths, &total, INT64_MAX));
  EXPECT_EQ(total, INT64_MAX);
}

// No task ends until all three have begun, which takes three threads. Between launches the workers fall
// asleep, and the slow last task lets the caller fall asleep too.
TEST(Team, WakesFromSleep) {
  const auto meet = [](void* const* buffers, auto, int64_t begin, auto, auto, auto) -> int32_t {
    auto& arrived = *static_cast<std::atomic<int>*>(buffers[0]);
    for (++arrived; arrived < 3;) std::this_thread::yield();
    if (begin == 2) std::this_thread::sleep_for(std::chrono::milliseconds(5));
    return 0;
  };
  Launcher launcher(3);
  for (int round = 0; round < 5; ++round) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    std::atomic<int> arrived = 0;
    EXPECT_TRUE(launcher.run(meet, &arrived, 3));
    EXPECT_EQ(arrived, 3);
  }
}

TEST(Routines, AreInTheOrderOfTheirNames) {
  const auto call = [](std::string_view name, double x, double y = 0) {
    return routines()[std::ranges::find(kRoutineNames, name) - kRoutineNames.begin()](x, y);
  };
#define EXPECT_ROUTINE(name, ...) EXPECT_DOUBLE_EQ(call(#name, __VA_ARGS__), std::name(__VA_ARGS__))
  EXPECT_ROUTINE(exp, 0.5);
  EXPECT_ROUTINE(log, 0.5);
  EXPECT_ROUTINE(erf, 0.5);
  EXPECT_ROUTINE(tanh, 0.5);
  EXPECT_ROUTINE(sin, 0.5);
  EXPECT_ROUTINE(cos, 0.5);
  EXPECT_ROUTINE(tan, 0.5);
  EXPECT_ROUTINE(asin, 0.5);
  EXPECT_ROUTINE(acos, 0.5);
  EXPECT_ROUTINE(atan, 0.5);
  EXPECT_ROUTINE(sinh, 0.5);
  EXPECT_ROUTINE(cosh, 0.5);
  EXPECT_ROUTINE(asinh, 0.5);
  EXPECT_ROUTINE(acosh, 1.5);
  EXPECT_ROUTINE(atanh, 0.5);
  EXPECT_ROUTINE(pow, 7.0, 3.0);
  EXPECT_ROUTINE(fmod, 7.0, 3.0);
  EXPECT_ROUTINE(log1p, 0.5);
}

}  // namespace
}  // namespace onefold::runtime
