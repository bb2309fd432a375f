// Copies and float32 arithmetic between strided arrays, at close to memory speed. No address need be aligned.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "scalar/op.h"

namespace onefold::ops {

// One loop of a copy. Strides are in bytes.
struct StridedLoop {
  int64_t extent = 1;
  int64_t from = 0;
  int64_t to = 0;
};

void copy_strided(std::vector<StridedLoop> loops, int element_bytes, const std::byte* from, std::byte* to);

bool has_float32_loop(scalar::Op op);
// to = op(to, from), or op(from) for an operation of one operand. The bits are those of scalar::apply.
void apply_strided(scalar::Op op, std::vector<StridedLoop> loops, const std::byte* from, std::byte* to);

// to[i] += factor * from[i], on float32.
void add_scaled(float factor, const std::byte* from, std::byte* to, int64_t count);

}  // namespace onefold::ops
