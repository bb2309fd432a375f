#include "ops/matmul.h"

#include <cmath>

#include "base/error.h"
#include "ops/broadcast.h"
#include "ops/elementwise.h"
#include "ops/normalization.h"
#include "ops/reduction.h"
#include "ops/rules.h"
#include "ops/shape.h"

namespace onefold::ops {
namespace {

using graph::Call;
using graph::OpKind;

Shape batch_of(const Value& x) {
  if (x->rank() < 2) throw InvalidModel("expected a matrix or a batch of them, not {}", x->type.str());
  return {x->shape().begin(), x->shape().end() - 2};
}

// An operand of the contraction, with its loops. A batch axis along which it is known to repeat is left out.
std::pair<Value, Ints> matrix_operand(const Value& x, const Shape& batch, int64_t rows, int64_t columns) {
  const int64_t own_rank = x->rank() - 2;
  const int64_t missing = std::ssize(batch) - own_rank;
  Shape shape;
  Ints axes;
  Ints loops;
  for (int64_t axis = 0; axis < own_rank; ++axis) {
    if (x->shape()[axis] == 1 && batch[missing + axis] != 1) continue;
    shape.push_back(batch[missing + axis]);
    axes.push_back(axis);
    loops.push_back(missing + axis);
  }
  shape.insert(shape.end(), x->shape().end() - 2, x->shape().end());
  axes.insert(axes.end(), {own_rank, own_rank + 1});
  loops.insert(loops.end(), {rows, columns});
  if (shape == x->shape()) return {x, loops};

  const sym::Exprs at = sym::axes(shape);
  sym::Exprs index(x->rank());
  for (size_t i = 0; i < axes.size(); ++i)
    index[axes[i]] = broadcast_position(x->shape()[axes[i]], shape[i], at[i]);
  return {prim::view(x, std::move(shape), std::move(index)), loops};
}

Value expand_matmul(Call& call) {
  require_inputs(call, 2);
  const Shape batch = broadcast_shapes(call, batch_of(call.inputs[0]), batch_of(call.inputs[1]));
  const int64_t m = std::ssize(batch);
  const int64_t n = m + 1;
  const int64_t k = m + 2;
  const bool swap_a = call.attrs.flag("transpose_a");
  const bool swap_b = call.attrs.flag("transpose_b");
  auto [a, a_loops] = matrix_operand(call.inputs[0], batch, swap_a ? k : m, swap_a ? m : k);
  auto [b, b_loops] = matrix_operand(call.inputs[1], batch, swap_b ? n : k, swap_b ? k : n);
  return prim::contract(a, b, std::move(a_loops), std::move(b_loops), k);
}

Attention operands_of(const Call& call) {
  const bool has_keep = call.attrs.flag("has_keep");
  const bool has_bias = call.attrs.flag("has_bias");
  require_inputs(call, 3 + size_t{has_keep} + size_t{has_bias});
  return {.q = call.inputs[0],
          .k = call.inputs[1],
          .v = call.inputs[2],
          .keep = has_keep ? call.inputs[3] : nullptr,
          .bias = has_bias ? call.inputs.back() : nullptr,
          .scale = call.attrs.get<double>("scale"),
          .fill = call.attrs.get<double>("fill"),
          .nan_to_zero = call.attrs.flag("nan_to_zero"),
          .masked_to_zero = call.attrs.flag("masked_to_zero")};
}

Value expand_attention(Call& call) {
  const Attention operands = operands_of(call);
  require_float(operands.q);
  for (const Value& other : {operands.k, operands.v, operands.bias}) {
    if (other) require_same_dtype(operands.q, other);
  }
  const Value products = matmul(widened(operands.q), widened(operands.k), false, true);
  const Value weights = attention_weights(operands, attention_scores(operands, products));
  return converted(matmul(weights, widened(operands.v)), operands.q->dtype());
}

}  // namespace

const graph::Op kMatmul{
    .name = "matmul",
    .kind = OpKind::kAnchor,
    .expand = expand_matmul,
    .signature = "a, b; transpose_a: flag = false, transpose_b: flag = false",
    .summary = "As numpy.matmul, on rank 2 or more. A flag swaps that operand's last two axes first."};
const graph::Op kAttention{
    .name = "attention",
    .kind = OpKind::kAttention,
    .expand = expand_attention,
    .signature =
        "q, k, v, keep?, bias?; scale: float = 1, fill: float = 0, has_keep: flag = "
        "false, has_bias: flag = false, nan_to_zero: flag = false, masked_to_zero: flag = false",
    .summary = "softmax(where(keep, scale * q * transpose(k), fill) + bias) times v."};

Value matmul(Value a, Value b, bool transpose_a, bool transpose_b) {
  return make(kMatmul, {std::move(a), std::move(b)},
              {{"transpose_a", int64_t{transpose_a}}, {"transpose_b", int64_t{transpose_b}}});
}

Value attention(const Attention& operands) {
  Values inputs{operands.q, operands.k, operands.v};
  if (operands.keep) inputs.push_back(operands.keep);
  if (operands.bias) inputs.push_back(operands.bias);
  return make(kAttention, std::move(inputs),
              {{"scale", operands.scale},
               {"fill", operands.fill},
               {"has_keep", int64_t{operands.keep != nullptr}},
               {"has_bias", int64_t{operands.bias != nullptr}},
               {"nan_to_zero", int64_t{operands.nan_to_zero}},
               {"masked_to_zero", int64_t{operands.masked_to_zero}}});
}

Attention attention_operands(const graph::Node& node) { return operands_of(Call(node.inputs, node.attrs)); }

Value attention_scores(const Attention& operands, Value products) {
  const DType dtype = products->dtype();
  const Shape shape = products->shape();
  const auto spread = [&](const Value& x) { return x->shape() == shape ? x : broadcast_to(x, shape); };
  Value scores = std::move(products);
  if (operands.scale != 1) scores = multiply(scores, literal(dtype, operands.scale));
  if (operands.keep) scores = where(spread(operands.keep), scores, literal(dtype, operands.fill));
  if (operands.bias) scores = add(scores, converted(spread(operands.bias), dtype));
  return scores;
}

Value attention_weights(const Attention& operands, const Value& scores) {
  const Ints keys{scores->rank() - 1};
  const Value zero = literal(scores->dtype(), 0);
  Value weights = softmax(scores, keys);
  if (operands.nan_to_zero) return where(apply(scalar::Op::kNotEqual, {weights, weights}), zero, weights);
  if (!operands.masked_to_zero) return weights;
  const Value peaks = reduce(kMax, scores, keys, true);
  return where(apply(scalar::Op::kEqual, {peaks, literal(scores->dtype(), -INFINITY)}), zero, weights);
}

}  // namespace onefold::ops
