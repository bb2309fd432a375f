// Rounds a matrix of floats to a few bits, with a scale for each block of a row.
#pragma once

#include <optional>

#include "base/tensor.h"

namespace onefold::passes {

inline constexpr int64_t kQuantizedBlock = 32;

// weight = (number - 2^(bits - 1)) * scale. Rows are filled up to whole blocks with zeros.
struct QuantizedRows {
  Tensor numbers;  // As `dequantize` takes them with `bits`.
  Tensor scales;   // float32 that bfloat16 holds exactly, and so is stored in 16 bits.
};

// `weights` is a float32, float16 or bfloat16 matrix, whose rows run along `depth_axis`. Nothing if a weight
// is not finite.
std::optional<QuantizedRows> quantize_rows(const Tensor& weights, int64_t depth_axis, int bits);

}  // namespace onefold::passes
