// What the standard attention operators share with those of com.microsoft.
#pragma once

#include "onnx/operators/common.h"
#include "ops/matmul.h"

namespace onefold::onnx {

// An attribute that must be positive.
int64_t head_count(Node& node, std::string_view name);
// From [batch, positions, heads * depth] to [batch, heads, positions, depth], and back.
Value split_heads(const Value& x, const Expr& heads);
Value join_heads(const Value& x);
// Each head of keys or values serves a run of query heads.
Value repeat_heads(const Value& x, const Expr& heads);

// 1 / sqrt(depth)
double default_scale(const Expr& depth);
// A mask shorter than the keys hides the rest.
Value padded_mask(const Value& mask, const Expr& keys);
// Narrows `keep`, which may be null, to where low <= high.
void keep_where_ordered(Value& keep, const Value& low, const Value& high);

// Attention spelled out, for what the one operator cannot give: the scores when scaled, capped, masked and
// normalised, and then the result.
Values attention_stages(ops::Attention operands, double cap, DType dtype);

// Turns pairs among the first `rotated` elements of each head of x, which is split by heads. The cosines and
// sines broadcast to [batch, positions, rotated / 2].
Value rotate_pairs(Node& node, const Value& x, const Value& cosines, const Value& sines, const Expr& rotated,
                   bool interleaved);

}  // namespace onefold::onnx
