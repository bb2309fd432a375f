// The table of ONNX operators. Each family lists its own rows, under operators/.
#pragma once

#include <span>
#include <string_view>

#include "onnx/node.h"

namespace onefold::onnx {

// Builds a node's outputs. One that is missing or null is not supported, and an error if it is wanted.
using Convert = Values (*)(Node&);

// The domain of the operators that ONNX Runtime's optimisers write into models.
constexpr std::string_view kMicrosoft = "com.microsoft";

// A row holds from its opset until the next row of the same operator.
struct Row {
  std::string_view name;
  int64_t since;
  Convert convert;
  std::string_view domain;
};

// The first row of each operator, by domain and name.
std::vector<Row> first_rows();

// Throws Unsupported if no row holds.
Convert find_operator(std::string_view domain, std::string_view name, int64_t opset);
// The first result of the default domain's operator of this name, on the node's inputs and attributes.
inline Value as_standard(Node& node, std::string_view name, int64_t opset) {
  return find_operator("", name, opset)(node)[0];
}

std::span<const Row> activation_rows();
std::span<const Row> arithmetic_rows();
std::span<const Row> attention_rows();
std::span<const Row> attention_variant_rows();
std::span<const Row> block_format_rows();
std::span<const Row> cast_rows();
std::span<const Row> constant_rows();
std::span<const Row> einsum_rows();
std::span<const Row> control_rows();
std::span<const Row> cumulative_rows();
std::span<const Row> fourier_rows();
std::span<const Row> indexing_rows();
std::span<const Row> layout_rows();
std::span<const Row> loss_rows();
std::span<const Row> matmul_rows();
std::span<const Row> microsoft_attention_rows();
std::span<const Row> microsoft_fused_rows();
std::span<const Row> microsoft_quantized_rows();
std::span<const Row> ngram_rows();
std::span<const Row> normalization_rows();
std::span<const Row> packing_rows();
std::span<const Row> quantization_rows();
std::span<const Row> random_rows();
std::span<const Row> recurrent_rows();
std::span<const Row> reduction_rows();
std::span<const Row> region_rows();
std::span<const Row> resize_rows();
std::span<const Row> sampling_rows();
std::span<const Row> scatter_rows();
std::span<const Row> selection_rows();
std::span<const Row> sequence_rows();
std::span<const Row> signal_rows();
std::span<const Row> window_rows();

}  // namespace onefold::onnx
