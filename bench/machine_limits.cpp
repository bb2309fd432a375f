// Measures the machine's float32 multiply-add peak and its read bandwidth from memory.
//
//   onefold-machine-limits THREADS   prints   {"peak_gflops", "bandwidth_gb_s", "isa"}

#include <algorithm>
#include <barrier>
#include <charconv>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <string_view>
#include <thread>
#include <vector>

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

namespace {

// Two pipes of latency five need ten independent chains; twelve also fit in sixteen registers. Where there
// are thirty-two registers there may be four pipes.
constexpr int kChainsIn16Registers = 12;
constexpr int kChainsIn32Registers = 24;
constexpr int kSteps = 8'000'000;

// Larger than any last-level cache that a few threads can fill. One stream alone leaves prefetchers idle.
constexpr size_t kBufferBytes = size_t{1} << 30;
constexpr size_t kStreams = 8;
constexpr size_t kLineWords = 64 / sizeof(uint64_t);

constexpr int kPeakTrials = 20;
constexpr int kBandwidthTrials = 6;
constexpr int kMaxThreads = 4096;

// Volatile, so that the compiler can neither fold the arithmetic nor drop it.
volatile float opaque_half = 0.5F;
thread_local volatile double sink;

// A macro because a template cannot take its target attribute from an argument. Returns the flops done.
// Each chain converges on 1, clear of denormals and infinities.
// NOLINTBEGIN(bugprone-macro-parentheses): Vector is a type
#define RUN_CHAINS(Vector, chains, multiply_add)                                                          \
  const Vector half = Vector{} + opaque_half;                                                             \
  Vector sums[chains];                                                                                    \
  _Pragma("GCC unroll 32") for (int i = 0; i < (chains); ++i) { sums[i] = half + static_cast<float>(i); } \
  for (int step = 0; step < kSteps; ++step) {                                                             \
    _Pragma("GCC unroll 32") for (Vector & sum : sums) sum = multiply_add(sum, half, half);               \
  }                                                                                                       \
  Vector total{};                                                                                         \
  _Pragma("GCC unroll 32") for (const Vector& sum : sums) total += sum;                                   \
  constexpr size_t kLanes = sizeof(Vector) / sizeof(float);                                               \
  for (size_t lane = 0; lane < kLanes; ++lane) sink = total[lane];                                        \
  return 2.0 * kLanes * (chains) * kSteps
// NOLINTEND(bugprone-macro-parentheses)

using Float4 = float __attribute__((vector_size(16)));

#if defined(__aarch64__)
constexpr const char* kBaselineName = "neon";
constexpr int kBaselineChains = kChainsIn32Registers;
Float4 BaselineMultiplyAdd(Float4 sum, Float4 a, Float4 b) { return vfmaq_f32(sum, a, b); }
#else
#if defined(__x86_64__)
constexpr const char* kBaselineName = "sse2";
#else
constexpr const char* kBaselineName = "generic";
#endif
constexpr int kBaselineChains = kChainsIn16Registers;
Float4 BaselineMultiplyAdd(Float4 sum, Float4 a, Float4 b) { return sum * a + b; }
#endif

double RunBaselineChains() { RUN_CHAINS(Float4, kBaselineChains, BaselineMultiplyAdd); }

#if defined(__x86_64__)
__attribute__((target("avx2,fma"))) double RunAvx2Chains() {
  RUN_CHAINS(__m256, kChainsIn16Registers, _mm256_fmadd_ps);
}

__attribute__((target("avx512f"))) double RunAvx512Chains() {
  RUN_CHAINS(__m512, kChainsIn32Registers, _mm512_fmadd_ps);
}
#endif

struct Isa {
  const char* name;
  double (*run_chains)();
};

Isa WidestIsa() {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx512f")) return {"avx512", RunAvx512Chains};
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return {"avx2", RunAvx2Chains};
#endif
  return {kBaselineName, RunBaselineChains};
}

// Returns the bytes moved. One load brings in a whole cache line, so the vector width does not matter.
double ReadStreams(const uint64_t* words, size_t count) {
  // An odd number of lines between the streams keeps them out of each other's cache sets.
  const size_t stream_words = ((count / kStreams / kLineWords - 1) | 1) * kLineWords;
  uint64_t total = 0;
  for (size_t offset = 0; offset < stream_words; offset += kLineWords) {
    for (size_t stream = 0; stream < kStreams; ++stream) total += words[stream * stream_words + offset];
  }
  sink = static_cast<double>(total);
  return static_cast<double>(kStreams * stream_words * sizeof(uint64_t));
}

// Runs work(thread), which returns how much it did, on all threads at once. Gives the best trial's rate in
// billions a second: interference only ever slows a trial down.
template <typename Work>
double BestRate(int threads, int trials, const Work& work) {
  using Clock = std::chrono::steady_clock;
  std::vector<Clock::time_point> marks;
  marks.reserve(trials + 1);
  std::barrier all_ready(threads, [&]() noexcept { marks.push_back(Clock::now()); });
  std::vector<double> amounts(threads);
  std::vector<std::thread> team;
  team.reserve(threads);
  for (int thread = 0; thread < threads; ++thread) {
    team.emplace_back([&, thread] {
      all_ready.arrive_and_wait();
      for (int trial = 0; trial < trials; ++trial) {
        amounts[thread] = work(thread);
        all_ready.arrive_and_wait();
      }
    });
  }
  for (std::thread& member : team) member.join();

  std::chrono::duration<double> shortest = marks[1] - marks[0];
  for (int trial = 1; trial < trials; ++trial) {
    shortest = std::min<std::chrono::duration<double>>(shortest, marks[trial + 1] - marks[trial]);
  }
  return amounts[0] * threads / shortest.count() / 1e9;
}

bool ParseThreads(std::string_view text, int& threads) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), threads);
  return error == std::errc{} && end == text.data() + text.size() && threads >= 1 && threads <= kMaxThreads;
}

}  // namespace

int main(int argc, char** argv) {
  int threads = 0;
  if (argc != 2 || !ParseThreads(argv[1], threads)) {
    std::fprintf(stderr, "usage: onefold-machine-limits THREADS (1 to %d)\n", kMaxThreads);
    return 2;
  }
  const Isa isa = WidestIsa();
  const double peak = BestRate(threads, kPeakTrials, [&](int) { return isa.run_chains(); });

  const std::vector<uint64_t> buffer(kBufferBytes / sizeof(uint64_t), 1);
  const size_t share = buffer.size() / threads;
  const double bandwidth = BestRate(threads, kBandwidthTrials,
                                    [&](int thread) { return ReadStreams(&buffer[thread * share], share); });

  std::printf("{\"peak_gflops\": %.1f, \"bandwidth_gb_s\": %.1f, \"isa\": \"%s\"}\n", peak, bandwidth,
              isa.name);
  return 0;
}
