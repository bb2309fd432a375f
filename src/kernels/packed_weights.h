// Decodes weights that lie as ops/packed_weights.h describes.
#pragma once

#include "kernels/elements.h"
#include "kernels/tile.h"
#include "ops/packed_weights.h"

namespace onefold::kernels {

// A fused dequantize of constants. It is not expanded, and never folded.
bool is_compressed_constant(const graph::Node& node);

class PackedWeights {
 public:
  // A panel is two vectors wide, whatever reads it, so that a table with several readers is stored once.
  static constexpr int kVectors = 2;

  PackedWeights(const graph::Value& dequantize, int64_t depth_axis, const target::Target& target,
                Elements& elements);

  const ops::PackedLayout& layout() const { return layout_; }
  const loop::Buffer& words() const { return words_; }
  // The zero point of the stored numbers, if they all share it and have no offset.
  std::optional<float> common_zero_point() const;

  // One weight, as float32.
  loop::Expr element(const sym::Expr& column, const sym::Expr& depth, const loop::Guard& guard) const;

  // A step of the depth, for all the columns of a panel.
  struct Step {
    sym::Expr record;  // Its first word.
    sym::Expr number;  // Within the record.
  };
  sym::Expr first_word(const Step& step) const;
  // Four numbers of each column, a byte for each.
  loop::Expr quad(const Step& step, int quad, const sym::Expr& column) const;
  // weight = number * scale + bias, from `depth` within the step to the end of its group.
  struct Line {
    loop::Expr scale;
    loop::Expr bias;
  };
  Line line(loop::Builder& builder, const Step& step, int64_t depth, const sym::Expr& column) const;

 private:
  ops::PackedLayout layout_;
  loop::Buffer words_;
};

}  // namespace onefold::kernels
