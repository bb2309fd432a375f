// Matrix products and attention.
#pragma once

#include "ops/primitives.h"

namespace onefold::ops {

// As numpy.matmul, on operands of rank 2 or more. A flag swaps that operand's last two axes first.
extern const graph::Op kMatmul;  // transpose_a, transpose_b (flags)
Value matmul(Value a, Value b, bool transpose_a = false, bool transpose_b = false);

// softmax(scores) times v, where scores = where(keep, scale * q * transpose(k), fill) + bias.
// q is [batch..., queries, depth], k is [batch..., keys, depth] and v is [batch..., keys, width].
struct Attention {
  Value q;
  Value k;
  Value v;
  Value keep;  // Optional; bool; broadcasts to the scores.
  Value bias;  // Optional; broadcasts to the scores.
  double scale = 1;
  double fill = 0;
  bool nan_to_zero = false;     // Weights that softmax makes NaN, as in a fully masked row, count as 0.
  bool masked_to_zero = false;  // A row whose scores are all -inf gives 0. Any other NaN stays.
};
// The inputs are q, k, v, [keep], [bias].
extern const graph::Op kAttention;  // scale, fill, has_keep, has_bias, nan_to_zero, masked_to_zero
Value attention(const Attention& operands);
Attention attention_operands(const graph::Node& node);
// The scores, from `products` = q * transpose(k). The expansion and the attention kernel share it.
Value attention_scores(const Attention& operands, Value products);
// The softmax of the scores, with the zeros that the flags ask for.
Value attention_weights(const Attention& operands, const Value& scores);

}  // namespace onefold::ops
