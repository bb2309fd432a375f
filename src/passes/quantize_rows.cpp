#include "passes/quantize_rows.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cmath>
#include <cstring>

#include "base/integer.h"
#include "base/parallel.h"
#include "ops/convert_dense.h"
#include "ops/strided.h"

namespace onefold::passes {
namespace {

using Floats = float __attribute__((vector_size(16)));
constexpr size_t kLanes = 4;
using Block = std::array<Floats, kQuantizedBlock / kLanes>;

// A job's rows are widened together, which reads whole cache lines of a transposed matrix too.
constexpr int64_t kRowsInJob = 32;
// The largest weight of a block is tried at the end of the range, and this many steps beyond or within it.
constexpr std::array kStretches{0.0F, -0.9F, -0.6F, -0.3F, 0.3F, 0.6F, 0.9F};
// Outside these bounds, a scale or its reciprocal could leave the normal floats.
constexpr float kLeastPeak = 0x1p-100F;
constexpr float kLargestPeak = 0x1p100F;

Floats all(float value) { return Floats{} + value; }
float sum_of(Floats x) { return (x[0] + x[1]) + (x[2] + x[3]); }
Floats smaller(Floats a, Floats b) { return a < b ? a : b; }
Floats larger(Floats a, Floats b) { return a > b ? a : b; }

// To the nearest of the numbers from -half to half - 1.
Floats nearest(Floats x, float half) {
  constexpr float kRounder = 0x1.8p23F;
  return (smaller(larger(x, all(-half)), all(half - 1)) + kRounder) - kRounder;
}

float rounded_to_bfloat16(float value) {
  return std::bit_cast<float>((std::bit_cast<uint32_t>(value) + 0x8000U) & 0xffff0000U);
}

// The weight of the largest magnitude, with its sign; NaN unless all are finite.
float peak_of(const Block& block) {
  Floats low{};
  Floats high{};
  Floats poison{};
  for (const Floats x : block) {
    low = smaller(low, x);
    high = larger(high, x);
    poison += x * 0.0F;
  }
  const float least = std::min({low[0], low[1], low[2], low[3]});
  const float most = std::max({high[0], high[1], high[2], high[3]});
  return (most > -least ? most : least) + sum_of(poison);
}

// Each stretch gives a rounding, and least squares the best scale for that.
float best_scale(const Block& block, float peak, float half) {
  Block x = block;
  for (Floats& part : x) part *= -1 / peak;
  float best = 0;
  float best_gain = 0;
  for (const float stretch : kStretches) {
    Floats products{};
    Floats norms{};
    for (const Floats part : x) {
      const Floats number = nearest(part * (half + stretch), half);
      products += number * part;
      norms += number * number;
    }
    const float scale = sum_of(products) / sum_of(norms);
    const float gain = scale * sum_of(products);
    best = gain > best_gain ? scale : best;
    best_gain = std::max(gain, best_gain);
  }
  return rounded_to_bfloat16(best * -peak);
}

void write_numbers(const Block& block, float scale, int bits, std::byte* to) {
  using Integers = int32_t __attribute__((vector_size(16)));
  const auto half = static_cast<float>(1 << (bits - 1));
  const float inverse = scale == 0 ? 0 : 1 / scale;
  // Eight numbers fill `bits` bytes.
  for (size_t i = 0; i < block.size(); i += 2, to += bits) {
    uint64_t stream = 0;
    for (size_t part = 0; part < 2; ++part) {
      const auto numbers = __builtin_convertvector(nearest(block[i + part] * inverse, half) + half, Integers);
      for (size_t lane = 0; lane < kLanes; ++lane)
        stream |= static_cast<uint64_t>(numbers[lane]) << (((part * kLanes) + lane) * bits);
    }
    for (int byte = 0; byte < bits; ++byte) to[byte] = static_cast<std::byte>(stream >> (8 * byte));
  }
}

// Some rows, as float32[count, padded_depth].
Tensor widened_rows(const Tensor& weights, int64_t depth_axis, int64_t first, int64_t count,
                    int64_t padded_depth) {
  const int64_t size = byte_size(weights.dtype());
  const Ints strides{weights.shape()[1] * size, size};
  const int64_t depth = weights.shape()[depth_axis];
  Tensor rows(weights.dtype(), {count, padded_depth});
  if (padded_depth != depth) std::memset(rows.bytes().mutable_data(), 0, rows.bytes().size());
  ops::copy_strided(
      {{count, strides[1 - depth_axis], padded_depth * size}, {depth, strides[depth_axis], size}},
      static_cast<int>(size), weights.bytes().data() + (first * strides[1 - depth_axis]),
      rows.bytes().mutable_data());
  if (rows.dtype() == DType::kF32) return rows;
  Tensor wide(DType::kF32, rows.shape());
  ops::convert_dense(rows, DType::kF32, wide.bytes().mutable_data());
  return wide;
}

}  // namespace

std::optional<QuantizedRows> quantize_rows(const Tensor& weights, int64_t depth_axis, int bits) {
  const int64_t rows = weights.shape()[1 - depth_axis];
  const int64_t blocks = ceil_div(weights.shape()[depth_axis], kQuantizedBlock);
  const int64_t block_bytes = kQuantizedBlock * bits / 8;
  QuantizedRows result{Tensor(DType::kU8, {rows, blocks * block_bytes}), Tensor(DType::kF32, {rows, blocks})};
  std::atomic<bool> failed = false;
  parallel_for(ceil_div(rows, kRowsInJob), [&](size_t job) {
    const int64_t first = static_cast<int64_t>(job) * kRowsInJob;
    const int64_t count = std::min(kRowsInJob, rows - first);
    const Tensor wide = widened_rows(weights, depth_axis, first, count, blocks * kQuantizedBlock);
    for (int64_t i = 0; i < count * blocks; ++i) {
      Block block;
      std::memcpy(&block, wide.bytes().data() + (i * sizeof block), sizeof block);
      const float peak = peak_of(block);
      if (std::isnan(peak) || std::abs(peak) > kLargestPeak) {
        failed = true;
        return;
      }
      const float scale =
          std::abs(peak) < kLeastPeak ? 0 : best_scale(block, peak, static_cast<float>(1 << (bits - 1)));
      const int64_t place = (first * blocks) + i;
      std::memcpy(result.scales.bytes().mutable_data() + (place * sizeof scale), &scale, sizeof scale);
      write_numbers(block, scale, bits, result.numbers.bytes().mutable_data() + (place * block_bytes));
    }
  });
  return failed ? std::nullopt : std::optional(std::move(result));
}

}  // namespace onefold::passes
