// FoldConstant. A run of nodes is folded in one go, so that the values inside it are never kept.
#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "graph/node_map.h"
#include "graph/prefetch.h"
#include "graph/structure.h"
#include "ops/fold.h"
#include "ops/quantization.h"
#include "passes/constants.h"
#include "passes/standard.h"

namespace onefold::passes {
namespace {

using graph::Node;
using graph::OpKind;
using graph::Value;

// A result may have this many elements however small its operands are: 1 MB of float32.
constexpr double kSmallResult = 1 << 18;
// Larger products are left to the kernels, which are much faster than folding.
constexpr double kMostMultiplyAdds = 1 << 24;
// Bounds the stack and the index arithmetic of one fold.
constexpr int kLongestRun = 16;

// Infinite if a size is symbolic.
double elements(const graph::Type& type) {
  double count = type.is_tensor() ? 1 : 0;
  for (const sym::Expr& size : type.shape) {
    if (!size.is_constant()) return HUGE_VAL;
    count *= static_cast<double>(size.offset());
  }
  for (const graph::Type& field : type.fields) count += elements(field);
  return count;
}

bool is_worth_folding(const Node& node, double all_constants) {
  if (node.op->kind >= OpKind::kTuple || has_symbolic_attribute(node)) return false;
  // Weights stay as small as the model has them. A vector is only a bias.
  if (node.is(ops::kDequantize) && node.rank() > 1) return false;
  const double result = elements(node.type);
  double operands = 0;
  for (const Value& input : node.inputs) operands += elements(input->type);
  if (result > std::max(kSmallResult, std::min(operands, all_constants))) return false;
  if (node.op->kind != OpKind::kAnchor && node.op->kind != OpKind::kAttention) return true;
  // Exact for a matrix product.
  return std::sqrt(elements(node.inputs.front()->type) * elements(node.inputs.back()->type) * result) <=
         kMostMultiplyAdds;
}

// The nodes to turn into constants: those that a kernel or several others need, and the ends of long runs.
graph::NodeMap<bool> choose_folds(const graph::Function& function) {
  double all_constants = 0;
  for (const Value& node : function.nodes) {
    if (node->is(graph::kConstant)) all_constants += elements(node->type);
  }
  struct Known {
    int run = 0;
    int users = 0;
  };
  graph::NodeMap<Known> known;
  graph::NodeMap<bool> chosen;
  for (const Value& node : function.nodes) {
    prefetch_after(node, function.nodes);
    const bool foldable =
        node->is(graph::kConstant) ||
        (std::ranges::all_of(node->inputs, [&](const Value& input) { return known.contains(input.get()); }) &&
         is_worth_folding(*node, all_constants));
    int run = 0;
    for (const Value& input : node->inputs) {
      Known* const found = known.find(input.get());
      if (found == nullptr) continue;
      if (!foldable || ++found->users > 1 || found->run >= kLongestRun) {
        chosen.insert(input.get());
      } else {
        run = std::max(run, found->run);
      }
    }
    if (foldable) known[node.get()].run = run + 1;
  }
  if (known.contains(function.result.get())) chosen.insert(function.result.get());
  return chosen;
}

graph::FunctionPtr fold_function(const graph::FunctionPtr& function, const Context& /*context*/) {
  const graph::NodeMap<bool> chosen = choose_folds(*function);
  graph::NodeMap<bool> failed;
  return graph::transform(function, [&](const Value& old, const Value& node) {
    if (std::ranges::any_of(old->inputs, [&](const Value& input) { return failed.contains(input.get()); }))
      failed.insert(old.get());
    if (!chosen.contains(old.get()) || failed.contains(old.get()) || node->is(graph::kConstant) ||
        !node->type.is_tensor())
      return node;
    try {
      return graph::constant(ops::fold(node));
    } catch (const InvalidInput&) {
      failed.insert(old.get());  // An index is out of range. The run will say so, as it would at level 0.
      return node;
    }
  });
}

}  // namespace

Pass fold_constant() { return function_pass("FoldConstant", 1, fold_function); }

}  // namespace onefold::passes
