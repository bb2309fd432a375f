// EliminateCommonSubexpr.
#include <memory_resource>
#include <unordered_map>
#include <unordered_set>

#include "base/integer.h"
#include "graph/equal.h"
#include "graph/structure.h"
#include "passes/standard.h"

namespace onefold::passes {
namespace {

using graph::Value;

// Comparing larger constants would read every weight from its file.
constexpr size_t kSmallConstantBytes = 4096;

bool can_merge(const Value& node) {
  if (const Tensor* value = graph::constant_value(node)) return value->bytes().size() <= kSmallConstantBytes;
  return node->op->kind != graph::OpKind::kOpaque;
}

struct SameInputsHash {
  size_t operator()(const Value& node) const {
    size_t hash = hash_combine(std::hash<const graph::Op*>()(node->op), graph::structural_hash(node->attrs));
    for (const Value& input : node->inputs) hash = hash_combine(hash, std::hash<Value>()(input));
    return hash;
  }
};

struct SameInputsEqual {
  bool operator()(const Value& a, const Value& b) const {
    return a->op == b->op && a->inputs == b->inputs && graph::structural_equal(a->attrs, b->attrs);
  }
};

graph::FunctionPtr merge_equal_nodes(const graph::FunctionPtr& function, const Context& /*context*/) {
  std::pmr::monotonic_buffer_resource arena;  // Keeps the entries together, and frees them at once.
  std::pmr::unordered_set<Value, SameInputsHash, SameInputsEqual> distinct(function->nodes.size(), &arena);
  std::unordered_map<Value, graph::Values> equals;
  const graph::FunctionPtr merged = graph::transform(function, [&](const Value&, const Value& node) {
    if (!can_merge(node)) return node;
    const Value& first = *distinct.insert(node).first;
    if (first->origin != node->origin && !node->is(graph::kConstant))
      equals.try_emplace(first, 1, first).first->second.push_back(node);
    return first;
  });
  if (equals.empty()) return merged;
  // The node that is left stands for all of them.
  return graph::transform(merged, [&](const Value& old, const Value& node) {
    const auto found = equals.find(old);
    if (found == equals.end()) return node;
    const graph::OriginScope scope(pattern::replacement_origin(found->second));
    return graph::make(*node->op, node->inputs, node->attrs);
  });
}

}  // namespace

Pass eliminate_common_subexpr() { return function_pass("EliminateCommonSubexpr", 1, merge_equal_nodes); }

}  // namespace onefold::passes
