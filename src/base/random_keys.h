// The keys from which random operators compute their elements.
#pragma once

#include <array>
#include <cstdint>
#include <map>

namespace onefold {

// SplitMix64: number n of a key's stream is mix(key + n * kStreamStep), where mix is `x ^= x >> shift` and
// `x *= factor` for each round.
inline constexpr uint64_t kStreamStep = 0x9e3779b97f4a7c15;
struct MixRound {
  int shift;
  uint64_t factor;
};
inline constexpr auto kMixRounds =
    std::to_array<MixRound>({{30, 0xbf58476d1ce4e5b9}, {27, 0x94d049bb133111eb}, {31, 1}});

// Lives for one run of a model, on the thread that runs it. Each seed gives the same series of keys in each
// run.
class SeededKeys {
 public:
  SeededKeys();
  SeededKeys(const SeededKeys&) = delete;
  SeededKeys& operator=(const SeededKeys&) = delete;
  ~SeededKeys();

  // From the thread's innermost instance.
  static uint64_t next(int64_t seed);

 private:
  SeededKeys* outer_;
  std::map<int64_t, uint64_t> drawn_;
};

// From the system, so that it differs between runs, processes and the children of a fork.
uint64_t fresh_key();

}  // namespace onefold
