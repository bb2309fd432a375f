// A constant matrix behind `dequantize`, in the one order in which all kernels read it.
//
// Its columns are cut into panels, and its depth into steps of 32. A panel is a list of records, each a
// header with the scales, zero points and offsets of some steps, and then those steps. A step is `bits` rows
// of one 32-bit word for each column. Byte j of a word holds bits of the numbers at depth 4 * quad + j, for
// several quads: see Plane.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "graph/node.h"

namespace onefold::ops {

inline constexpr int64_t kStepDepth = 32;
inline constexpr int kStepQuads = kStepDepth / 4;

struct PackedLayout {
  // Bits [low_bit, low_bit + bits) of each number. Those of a quad lie in row low_bit + quad * bits / 8 of
  // their step, from bit quad * bits % 8 of each byte on.
  struct Plane {
    int bits = 0;
    int low_bit = 0;
  };
  // In a record's header, the entry for `depth` within the record is element (depth / period) * width +
  // column from `first_word` on.
  struct Factor {
    Tensor source;
    int64_t column_stride = 0;
    int64_t entry_stride = 0;
    int64_t period = 0;
    DType dtype = DType::kF32;  // The narrowest that holds all entries exactly.
    int64_t first_word = 0;
  };
  // The product of all of these.
  struct Parameter {
    float uniform = 1;
    std::vector<Factor> factors;
  };

  int64_t depth_axis = 0;
  int64_t columns = 0;
  int64_t depth = 0;
  int64_t width = 0;  // Of a panel.
  int bits = 0;
  int lowest = 0;  // Numbers are stored less this, which leaves them unsigned.
  Parameter scale;
  Parameter zero_point{0};
  Parameter offset{0};
  int64_t group = kStepDepth;  // No parameter changes within one: a step, or half of it.
  int64_t record_steps = 1;
  int64_t header_words = 0;

  std::vector<Plane> planes() const;
  int64_t step_words() const { return bits * width; }
  int64_t record_words() const { return header_words + (record_steps * step_words()); }
  int64_t records() const;
  int64_t panel_words() const { return records() * record_words(); }
};

// The axis along which the node's scales change least, which is where a product would best sum.
int64_t natural_depth_axis(const graph::Node& dequantize);
// Whether the node is a matrix of constants, in blocks that suit this axis.
bool can_pack(const graph::Node& dequantize, int64_t depth_axis);
PackedLayout packed_layout(const graph::Node& dequantize, int64_t depth_axis, int64_t width);

// The words of all panels. Only folding can compute them, and only as its root.
extern const graph::Op kPackedWeights;  // axis, width, words
graph::Value packed_weights(const graph::Value& dequantize, const PackedLayout& layout);
void write_packed_weights(const graph::Node& packed, std::byte* destination);

}  // namespace onefold::ops
