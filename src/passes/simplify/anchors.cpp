#include "ops/convolution.h"
#include "ops/matmul.h"
#include "ops/shape.h"
#include "passes/conv_layout.h"
#include "passes/permute.h"
#include "passes/simplify/rules.h"

namespace onefold::passes {
namespace {

using pattern::call;

// What is left of the transpose, if anything, keeps the last axis last, and so can join its producer.
Value flip_operand(const Value& matmul, size_t position, const Uses& uses) {
  const Value& transpose = matmul->inputs[position];
  const int64_t rank = transpose->rank();
  const Ints& perm = perm_of(transpose);
  if (perm[rank - 2] != rank - 1 || (perm != swap_last_perm(rank) && uses.count(transpose) != 1))
    return nullptr;
  Values operands = matmul->inputs;
  operands[position] = transposed(transpose, swap_last_perm(rank));
  return ops::matmul(operands[0], operands[1], matmul->attrs.flag("transpose_a") != (position == 0),
                     matmul->attrs.flag("transpose_b") != (position == 1));
}

Value unflatten_matmul(const Match& match, const Uses& uses) {
  const Value& matmul = match["matmul"];
  const Value& bias = match["bias"];
  Shape shape = match.root()->shape();
  const bool bias_is_a_row =
      bias == nullptr || broadcasts_plainly(bias->shape(), {1, matmul->shape().back()});
  if (matmul->rank() != 2 || matmul->attrs.flag("transpose_a") || shape.size() <= 2 || !bias_is_a_row ||
      shape.back() != matmul->shape().back() || uses.count(matmul) != 1 ||
      uses.count(match.root()->inputs[0]) != 1)
    return nullptr;
  shape.pop_back();
  if (sym::product(shape) != matmul->shape().front()) return nullptr;
  shape.push_back(matmul->inputs[0]->shape().back());
  const Value product = ops::matmul(ops::reshape(match["x"], std::move(shape)), matmul->inputs[1], false,
                                    matmul->attrs.flag("transpose_b"));
  return bias ? ops::add(product, bias) : product;
}

Value pad_in_conv(const Match& match, const Uses& /*uses*/) {
  const Value& conv = match.root();
  if (wants_padded_data(*conv)) return nullptr;
  const auto& before = conv->inputs[0]->attrs.get<Shape>("before");
  const auto& after = conv->inputs[0]->attrs.get<Shape>("after");
  ops::Window window = ops::window_of(conv->attrs);
  size_t spatial = 0;
  for (int64_t axis = 0; axis < conv->rank(); ++axis) {
    if (axis == 0 || axis == channel_axis(*conv)) {
      if (before[axis] != 0 || after[axis] != 0) return nullptr;
      continue;
    }
    window.pad_before[spatial] = window.pad_before[spatial] + before[axis];
    window.pad_after[spatial] = window.pad_after[spatial] + after[axis];
    ++spatial;
  }
  return ops::conv(match["x"], conv->inputs[1], window, conv->attrs.get<int64_t>("groups"));
}

}  // namespace

Rules anchor_rules() {
  const Pattern x = any("x");
  const Pattern flat_matmul = call(ops::kMatmul, {call(ops::kReshape, {x}), any()}).as("matmul");
  const Pattern biased = pattern::optional(ops::elementwise_op(scalar::Op::kAdd), flat_matmul, {any("bias")});
  return {
      {"transposed first factor", call(ops::kMatmul, {call(ops::kTranspose), any()}),
       [](const Match& match, const Uses& uses) { return flip_operand(match.root(), 0, uses); }},
      {"transposed second factor", call(ops::kMatmul, {any(), call(ops::kTranspose)}),
       [](const Match& match, const Uses& uses) { return flip_operand(match.root(), 1, uses); }},
      {"matmul between reshapes", call(ops::kReshape, {biased}), unflatten_matmul},
      {"zero pad before conv", conv_of(call(ops::prim::kPad, {x, pattern::scalar(0)}), any()), pad_in_conv},
  };
}

}  // namespace onefold::passes
