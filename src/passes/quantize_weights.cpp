// QuantizeWeights. It runs before FoldConstant, which would make float32 copies of 16-bit weights, and a
// second table of a transposed one.
#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "graph/structure.h"
#include "ops/elementwise.h"
#include "ops/fold.h"
#include "ops/matmul.h"
#include "ops/quantization.h"
#include "ops/rules.h"
#include "ops/shape.h"
#include "passes/constants.h"
#include "passes/quantize_rows.h"
#include "passes/standard.h"

namespace onefold::passes {
namespace {

using graph::Value;
using graph::Values;

// A constant matrix, as an operand of a matmul or a take.
struct Use {
  size_t position = 0;
  Value matrix;                 // What lies behind the casts and transposes.
  int64_t depth_axis = 1;       // Of the matrix.
  bool depth_is_first = false;  // In the operand.

  std::pair<int64_t, int64_t> rows_and_depth() const {
    return {matrix->shape()[1 - depth_axis].offset(), matrix->shape()[depth_axis].offset()};
  }
};

bool is_real(DType dtype) { return dtype == DType::kF32 || is_half(dtype); }

bool reads_dequantize(const Value& constant) {
  return std::ranges::any_of(graph::post_order({constant}),
                             [](const Value& node) { return node->is(ops::kDequantize); });
}

std::optional<Use> use_at(const Value& reader, size_t position, bool depth_is_first) {
  Use use{position, reader->inputs[position], depth_is_first ? 0 : 1, depth_is_first};
  if (use.matrix->rank() != 2 || !is_real(use.matrix->dtype()) || !is_constant_expression(use.matrix) ||
      reads_dequantize(use.matrix))
    return std::nullopt;
  while (use.matrix->is(ops::kTranspose) ||
         (use.matrix->is(ops::kCast) && is_real(use.matrix->inputs[0]->dtype()))) {
    if (use.matrix->is(ops::kTranspose)) use.depth_axis = use.matrix->attrs.get<Ints>("perm")[use.depth_axis];
    use.matrix = use.matrix->inputs[0];
  }
  const auto [rows, depth] = use.rows_and_depth();
  return rows > 1 && depth >= kQuantizedBlock ? std::optional(use) : std::nullopt;
}

std::optional<Use> weights_of(const Value& node) {
  if (node->is(ops::kTake) && node->attrs.get<int64_t>("axis") == 0 && !is_constant_expression(node))
    return use_at(node, 0, false);
  if (!node->is(ops::kMatmul) || is_constant_expression(node)) return std::nullopt;
  const auto second = use_at(node, 1, !node->attrs.flag("transpose_b"));
  return second ? second : use_at(node, 0, node->attrs.flag("transpose_a"));
}

class Quantizer {
 public:
  explicit Quantizer(const Context& context)
      : bits_(static_cast<int>(context.setting<int64_t>("QuantizeWeights.bits"))),
        output_bits_(
            std::max(bits_, static_cast<int>(context.setting<int64_t>("QuantizeWeights.output_bits")))) {}

  graph::FunctionPtr run(const graph::FunctionPtr& function) {
    find_output_table(*function);
    return graph::transform(function, [&](const Value& old, const Value& node) {
      if (node->is(ops::kDequantize) && node->inputs[0]->is(graph::kConstant))
        return ops::permitting_int8_activations(node);
      const std::optional<Use> use = weights_of(old);
      const Value rows = use ? compressed(*use) : nullptr;
      if (!rows) return node;
      Values inputs = node->inputs;
      const DType dtype = inputs[use->position]->dtype();
      const Value matrix = use->depth_is_first ? ops::transpose(rows, {1, 0}) : rows;
      inputs[use->position] = dtype == DType::kF32 ? matrix : ops::cast(matrix, dtype);
      return graph::with_inputs(node, std::move(inputs));
    });
  }

 private:
  // The errors of the product that scores each row of an embedding table reach the output undiluted. It is
  // the last whose weights have the table's shape.
  void find_output_table(const graph::Function& function) {
    std::set<std::pair<int64_t, int64_t>> tables;
    for (const Value& node : function.nodes) {
      const std::optional<Use> use = weights_of(node);
      if (!use) continue;
      const auto [rows, depth] = use->rows_and_depth();
      if (node->is(ops::kTake)) {
        tables.emplace(rows, depth);
      } else if (tables.contains({rows, depth})) {
        output_table_ = use->matrix;
      }
    }
  }

  // As [rows, depth]. Null for a matrix that cannot be compressed.
  Value compressed(const Use& use) {
    const auto [entry, is_new] = done_.try_emplace({use.matrix, use.depth_axis});
    if (!is_new) return entry->second;
    const int bits = use.matrix == output_table_ ? output_bits_ : bits_;
    const std::optional<QuantizedRows> rows = quantize_rows(ops::fold(use.matrix), use.depth_axis, bits);
    if (!rows) return nullptr;
    const Value padded = ops::permitting_int8_activations(ops::dequantize(
        graph::constant(rows->numbers), graph::constant(rows->scales),
        ops::literal(DType::kU8, 1 << (bits - 1)), {.axis = 1, .block = kQuantizedBlock}, bits));
    const auto [count, depth] = use.rows_and_depth();
    return entry->second = padded->shape()[1] == depth
                               ? padded
                               : ops::strided_slice(padded, {0, 0}, {count, depth}, {1, 1});
  }

  int bits_;
  int output_bits_;
  Value output_table_;
  std::map<std::pair<Value, int64_t>, Value> done_;
};

// Branches may share their weights, so one quantizer serves all functions.
graph::Module quantize(graph::Module module, const Context& context) {
  Quantizer quantizer(context);
  for (auto& [name, function] : module.functions)
    function = graph::rewrite_functions(function, std::bind_front(&Quantizer::run, &quantizer));
  return module;
}

}  // namespace

Pass quantize_weights() {
  Pass pass{.name = "QuantizeWeights", .level = kOnRequest, .run = quantize};
  pass.config = {
      {"QuantizeWeights.bits", int64_t{4}, "The bits of each weight, besides its block's scale", 2, 8},
      {"QuantizeWeights.output_bits", int64_t{6}, "The fewest bits for a language model's output table", 2,
       8}};
  return pass;
}

}  // namespace onefold::passes
