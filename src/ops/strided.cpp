#include "ops/strided.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/error.h"

namespace onefold::ops {
namespace {

using Loops = std::vector<StridedLoop>;
// Runs the two innermost loops.
using Tile = void (*)(StridedLoop outer, StridedLoop inner, const std::byte* from, std::byte* to);

// Source and destination of a block fit the first-level cache together.
constexpr int64_t kBlockBytes = int64_t{16} << 10;

template <typename T>
T load(const std::byte* address) {
  T value;
  std::memcpy(&value, address, sizeof value);
  return value;
}

template <typename T>
void store(std::byte* address, T value) {
  std::memcpy(address, &value, sizeof value);
}

// Joins loops where it can, and ends with the source's fastest loop and then the destination's.
Loops arrange(Loops loops) {
  std::erase_if(loops, [](const StridedLoop& loop) { return loop.extent == 1; });
  std::ranges::sort(loops, std::greater(), [](const StridedLoop& loop) { return std::abs(loop.to); });
  Loops joined;
  for (const StridedLoop& loop : loops) {
    if (!joined.empty() && joined.back().from == loop.from * loop.extent &&
        joined.back().to == loop.to * loop.extent) {
      joined.back() = {joined.back().extent * loop.extent, loop.from, loop.to};
    } else {
      joined.push_back(loop);
    }
  }
  while (joined.size() < 2) joined.insert(joined.begin(), StridedLoop{});
  const auto inner = joined.end() - 1;
  const auto source_step = [](const StridedLoop& loop) { return std::abs(loop.from); };
  const auto fastest = std::ranges::min_element(joined.begin(), inner, {}, source_step);
  if (source_step(*fastest) < source_step(*inner)) std::rotate(fastest, fastest + 1, inner);
  return joined;
}

void run_nest(std::span<const StridedLoop> loops, Tile tile, const std::byte* from, std::byte* to) {
  if (loops.size() == 2) return tile(loops[0], loops[1], from, to);
  for (int64_t i = 0; i < loops[0].extent; ++i) {
    run_nest(loops.subspan(1), tile, from + (i * loops[0].from), to + (i * loops[0].to));
  }
}

// Halves the nest until it is a block. Loops that step finely through either array are cut last, so that
// each cache line is used whole.
void run_blocks(Loops& loops, int64_t element_bytes, Tile tile, const std::byte* from, std::byte* to) {
  int64_t bytes = element_bytes;
  for (const StridedLoop& loop : loops) bytes *= loop.extent;
  if (bytes <= kBlockBytes) return run_nest(loops, tile, from, to);
  StridedLoop& cut = *std::ranges::max_element(loops, {}, [](const StridedLoop& loop) {
    const int64_t step =
        loop.from == 0 ? std::abs(loop.to) : std::min(std::abs(loop.from), std::abs(loop.to));
    return (loop.extent - 1) * step;
  });
  const int64_t extent = cut.extent;
  const int64_t half = extent < 32 ? extent / 2 : extent / 32 * 16;
  cut.extent = half;
  run_blocks(loops, element_bytes, tile, from, to);
  cut.extent = extent - half;
  run_blocks(loops, element_bytes, tile, from + (half * cut.from), to + (half * cut.to));
  cut.extent = extent;
}

bool is_empty(const Loops& loops) {
  return std::ranges::any_of(loops, [](const StridedLoop& loop) { return loop.extent == 0; });
}

void copy_rows(StridedLoop outer, StridedLoop inner, const std::byte* from, std::byte* to) {
  for (int64_t i = 0; i < outer.extent; ++i) {
    std::memcpy(to + (i * outer.to), from + (i * outer.from), inner.extent * inner.to);
  }
}

template <typename T>
void copy_elements(StridedLoop outer, StridedLoop inner, const std::byte* from, std::byte* to) {
  for (int64_t i = 0; i < outer.extent; ++i, from += outer.from, to += outer.to) {
    for (int64_t j = 0; j < inner.extent; ++j) store(to + (j * inner.to), load<T>(from + (j * inner.from)));
  }
}

// For 4-byte elements that are adjacent along `outer` in the source and along `inner` in the destination.
void transpose_words(StridedLoop outer, StridedLoop inner, const std::byte* from, std::byte* to) {
  using Quad = uint32_t __attribute__((vector_size(16)));
  const int64_t rows = outer.extent / 4 * 4;
  const int64_t columns = inner.extent / 4 * 4;
  for (int64_t j = 0; j < columns; j += 4) {
    for (int64_t i = 0; i < rows; i += 4) {
      const auto read = [&](int64_t n) { return load<Quad>(from + (i * 4) + ((j + n) * inner.from)); };
      const auto write = [&](int64_t n, Quad quad) { store(to + ((i + n) * outer.to) + (j * 4), quad); };
      const Quad low01 = __builtin_shufflevector(read(0), read(1), 0, 4, 1, 5);
      const Quad high01 = __builtin_shufflevector(read(0), read(1), 2, 6, 3, 7);
      const Quad low23 = __builtin_shufflevector(read(2), read(3), 0, 4, 1, 5);
      const Quad high23 = __builtin_shufflevector(read(2), read(3), 2, 6, 3, 7);
      write(0, __builtin_shufflevector(low01, low23, 0, 1, 4, 5));
      write(1, __builtin_shufflevector(low01, low23, 2, 3, 6, 7));
      write(2, __builtin_shufflevector(high01, high23, 0, 1, 4, 5));
      write(3, __builtin_shufflevector(high01, high23, 2, 3, 6, 7));
    }
  }
  copy_elements<uint32_t>({outer.extent - rows, outer.from, outer.to}, inner, from + (rows * outer.from),
                          to + (rows * outer.to));
  copy_elements<uint32_t>({rows, outer.from, outer.to}, {inner.extent - columns, inner.from, inner.to},
                          from + (columns * inner.from), to + (columns * inner.to));
}

Tile copy_tile(const StridedLoop& outer, const StridedLoop& inner, int element_bytes) {
  if (inner.from == element_bytes && inner.to == element_bytes) return copy_rows;
  switch (element_bytes) {
    case 1:
      return copy_elements<uint8_t>;
    case 2:
      return copy_elements<uint16_t>;
    case 4:
      return outer.from == 4 && inner.to == 4 ? transpose_words : copy_elements<uint32_t>;
    default:
      ONEFOLD_CHECK(element_bytes == 8);
      return copy_elements<uint64_t>;
  }
}

// The two common cases have constant strides, which lets the compiler use vectors.
template <auto kFunction>
void apply_elements(StridedLoop outer, StridedLoop inner, const std::byte* from, std::byte* to) {
  constexpr int64_t kStep = sizeof(float);
  const auto run = [&](int64_t step, auto operand) {
    for (int64_t j = 0; j < inner.extent; ++j) {
      store(to + (j * step), kFunction(load<float>(to + (j * step)), operand(j)));
    }
  };
  for (int64_t i = 0; i < outer.extent; ++i, from += outer.from, to += outer.to) {
    if (inner.to == kStep && inner.from == 0) {
      run(kStep, [value = load<float>(from)](int64_t) { return value; });
    } else if (inner.to == kStep && inner.from == kStep) {
      run(kStep, [&](int64_t j) { return load<float>(from + (j * kStep)); });
    } else {
      run(inner.to, [&](int64_t j) { return load<float>(from + (j * inner.from)); });
    }
  }
}

// Only operations whose float32 result is the double-precision one, rounded.
Tile float32_tile(scalar::Op op) {
  using enum scalar::Op;
  switch (op) {
    case kAdd:
      return apply_elements<[](float a, float b) { return a + b; }>;
    case kSubtract:
      return apply_elements<[](float a, float b) { return a - b; }>;
    case kMultiply:
      return apply_elements<[](float a, float b) { return a * b; }>;
    case kDivide:
      return apply_elements<[](float a, float b) { return a / b; }>;
    case kMinimum:
      return apply_elements<[](float a, float b) { return b < a || std::isnan(b) ? b : a; }>;
    case kMaximum:
      return apply_elements<[](float a, float b) { return (b > a) || std::isnan(b) ? b : a; }>;
    case kNegative:
      return apply_elements<[](float, float b) { return -b; }>;
    case kAbs:
      return apply_elements<[](float, float b) { return std::abs(b); }>;
    case kSqrt:
      return apply_elements<[](float, float b) { return std::sqrt(b); }>;
    default:
      return nullptr;
  }
}

}  // namespace

void copy_strided(Loops loops, int element_bytes, const std::byte* from, std::byte* to) {
  if (is_empty(loops)) return;
  loops = arrange(std::move(loops));
  run_blocks(loops, element_bytes, copy_tile(loops[loops.size() - 2], loops.back(), element_bytes), from, to);
}

bool has_float32_loop(scalar::Op op) { return float32_tile(op) != nullptr; }

void apply_strided(scalar::Op op, Loops loops, const std::byte* from, std::byte* to) {
  if (is_empty(loops)) return;
  loops = arrange(std::move(loops));
  run_blocks(loops, sizeof(float), float32_tile(op), from, to);
}

void add_scaled(float factor, const std::byte* from, std::byte* to, int64_t count) {
  for (int64_t i = 0; i < count; ++i, from += sizeof(float), to += sizeof(float)) {
    float x = 0;
    float sum = 0;
    std::memcpy(&x, from, sizeof x);
    std::memcpy(&sum, to, sizeof sum);
    sum += factor * x;
    std::memcpy(to, &sum, sizeof sum);
  }
}

}  // namespace onefold::ops
