#include "base/random_keys.h"

#include <unistd.h>

#include <utility>

#include "base/error.h"

namespace onefold {
namespace {

thread_local SeededKeys* current_keys = nullptr;

uint64_t mix(uint64_t x) {
  for (const auto& [shift, factor] : kMixRounds) x = (x ^ (x >> shift)) * factor;
  return x;
}

}  // namespace

SeededKeys::SeededKeys() : outer_(std::exchange(current_keys, this)) {}

SeededKeys::~SeededKeys() { current_keys = outer_; }

uint64_t SeededKeys::next(int64_t seed) {
  ONEFOLD_CHECK(current_keys != nullptr);
  return mix(mix(static_cast<uint64_t>(seed)) + (++current_keys->drawn_[seed] * kStreamStep));
}

uint64_t fresh_key() {
  uint64_t key = 0;
  if (getentropy(&key, sizeof key) != 0) throw InvalidInput("the system gives no random numbers: set a seed");
  return key;
}

}  // namespace onefold
