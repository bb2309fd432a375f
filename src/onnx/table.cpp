#include "onnx/table.h"

#include <map>

#include "base/error.h"
#include "onnx/custom.h"

namespace onefold::onnx {
namespace {

// By domain and name, then by first opset.
using Table = std::map<std::pair<std::string_view, std::string_view>, std::map<int64_t, Convert>>;

Table make_table() {
  Table table;
  for (const auto rows : {activation_rows(),      arithmetic_rows(),
                          attention_rows(),       attention_variant_rows(),
                          block_format_rows(),    cast_rows(),
                          constant_rows(),        control_rows(),
                          cumulative_rows(),      einsum_rows(),
                          fourier_rows(),         indexing_rows(),
                          layout_rows(),          loss_rows(),
                          matmul_rows(),          microsoft_attention_rows(),
                          microsoft_fused_rows(), microsoft_quantized_rows(),
                          ngram_rows(),           normalization_rows(),
                          packing_rows(),         quantization_rows(),
                          random_rows(),          recurrent_rows(),
                          reduction_rows(),       region_rows(),
                          resize_rows(),          sampling_rows(),
                          scatter_rows(),         selection_rows(),
                          sequence_rows(),        signal_rows(),
                          window_rows()}) {
    for (const Row& row : rows) {
      const bool is_new = table[{row.domain, row.name}].emplace(row.since, row.convert).second;
      ONEFOLD_CHECK(is_new);
    }
  }
  return table;
}

const Table& the_table() {
  static const Table table = make_table();
  return table;
}

}  // namespace

std::vector<Row> first_rows() {
  std::vector<Row> rows;
  for (const auto& [key, versions] : the_table())
    rows.push_back({key.second, versions.begin()->first, versions.begin()->second, key.first});
  return rows;
}

Convert find_operator(std::string_view domain, std::string_view name, int64_t opset) {
  const Table& table = the_table();
  const auto found = table.find({domain, name});
  if (found == table.end()) {
    if (find_custom(domain, name) != nullptr) return convert_custom;
    if (domain.empty()) throw Unsupported("the operator {} is not supported", name);
    throw Unsupported("the operator {} of the domain {} is not supported", name, domain);
  }
  const auto later = found->second.upper_bound(opset);
  if (later == found->second.begin()) {
    throw Unsupported("the operator {} is supported from opset {}, and the model has opset {}", name,
                      later->first, opset);
  }
  return std::prev(later)->second;
}

}  // namespace onefold::onnx
