// Operators of com.microsoft that stand for several standard ones. We take them apart, and fuse for
// ourselves.
#include <algorithm>

#include "onnx/operators/matmul.h"
#include "onnx/operators/named_activation.h"
#include "onnx/operators/quantization.h"
#include "ops/broadcast.h"
#include "ops/normalization.h"
#include "ops/quantization.h"
#include "ops/reduction.h"
#include "ops/shape.h"

namespace onefold::onnx {
namespace {

// With the flag, the first axis holds the rows.
Value batch_first(Node& node, const Value& x, std::string_view flag) {
  if (!node.flag(flag)) return x;
  require_rank_at_least(x, 3);
  Ints order = ops::range(0, x->rank());
  std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
  return ops::transpose(x, std::move(order));
}

Value fused_matmul(Node& node, const Value& a) {
  const Value b = batch_first(node, widen(node.input(1)), "transBatchB");
  return product_of(batch_first(node, a, "transBatchA"), b, node.flag("transA"),
                    node.flag("transB") && b->rank() > 1) *
         node.real("alpha", 1);
}

Values activated(Node& node, const Value& x, Coefficients coefficients) {
  const std::string_view name = node.text("activation", "");
  if (name.empty()) return {x};
  return {as_type(activation_named(name, coefficients, coefficients)(widen(x)), x->dtype())};
}

Values fused_gemm(Node& node) {
  std::vector<double> coefficients;
  for (const std::string_view name : {"activation_alpha", "activation_beta", "activation_gamma"}) {
    if (!node.has(name)) continue;
    if (coefficients.empty() && name != "activation_alpha")
      throw Unsupported("{} is supported only with activation_alpha", name);
    coefficients.push_back(node.real(name));
  }
  return activated(node, as_standard(node, "Gemm", 13), Coefficients(std::move(coefficients)));
}

Values fused_conv(Node& node) {
  Value y = as_standard(node, "Conv", 11);
  if (const Value addend = node.optional_input(3)) {
    ops::require_broadcast(node.checks(), addend->shape(), y->shape());
    y = y + addend;
  }
  return activated(node, y, Coefficients(node, "activation_params"));
}

// Turns elements of the input at a position into real numbers.
using Decode = std::function<Value(size_t position, const Value& stored)>;

// Inputs 2 to 6 are the tables of words, positions and segments, and the normalisation's scale and bias.
Values embed_and_normalize(Node& node, const Value& stated_positions, const Decode& decode) {
  node.ignore({"mask_index_type"});
  const Value& words = node.input(0);
  ops::require_length(words->rank(), 2, "the shape of the ids");
  const auto rows = [&](size_t table, const Value& ids) {
    ops::require_length(node.input(table)->rank(), 2, "the shape of a table");
    ops::require_broadcast(node.checks(), ids->shape(), words->shape());
    return decode(table, ops::take(node.input(table), ids, 0));
  };
  Value sum =
      rows(2, words) + rows(3, stated_positions ? stated_positions : positions_along(words->shape(), 1));
  if (node.has_input(1) || node.has_input(4)) sum = sum + rows(4, node.input(1));
  const Value y = ops::layer_norm(sum, decode(5, node.input(5)), decode(6, node.input(6)), 2,
                                  node.real("epsilon", 1e-12F));

  Value lengths = broadcast(ops::literal(DType::kI32, 0), {words->shape()[0]});
  if (const Value mask = node.optional_input(7))
    lengths = ops::reduce(ops::kSum, as_type(equal(mask, like(mask, 1)), DType::kI32), {1}, false);
  return {y, lengths, sum};
}

Values embed_layer_normalization(Node& node) {
  const Values results =
      embed_and_normalize(node, node.optional_input(8), [](size_t, const Value& x) { return widen(x); });
  const DType dtype = node.input(2)->dtype();
  return {as_type(results[0], dtype), results[1], as_type(results[2], dtype)};
}

// The five scales start at input 8, and the zero points at 13.
Values quantized_embed_layer_normalization(Node& node) {
  return embed_and_normalize(node, nullptr, [&](size_t position, const Value& x) {
    return ops::dequantize(x, scalar_scale(node, position + 6), parameter(node, position + 11), {});
  });
}

constexpr auto kRows = std::to_array<Row>({
    {"EmbedLayerNormalization", 1, embed_layer_normalization, kMicrosoft},
    {"FusedConv", 1, fused_conv, kMicrosoft},
    {"FusedGemm", 1, fused_gemm, kMicrosoft},
    {"FusedMatMul", 1, formula<fused_matmul>, kMicrosoft},
    {"QEmbedLayerNormalization", 1, quantized_embed_layer_normalization, kMicrosoft},
    {"TransposeMatMul", 1, formula<fused_matmul>, kMicrosoft},
});

}  // namespace

std::span<const Row> microsoft_fused_rows() { return kRows; }

}  // namespace onefold::onnx
