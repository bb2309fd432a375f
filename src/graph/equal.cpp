#include "graph/equal.h"

#include <algorithm>
#include <bit>
#include <unordered_map>

#include "base/integer.h"
#include "graph/effects.h"
#include "graph/specialize.h"

namespace onefold::graph {
namespace {

constexpr size_t kHashedBytes = 4096;

size_t hash_text(std::string_view text) { return std::hash<std::string_view>()(text); }

struct AttrHash {
  size_t operator()(int64_t value) const { return static_cast<size_t>(value); }
  size_t operator()(double value) const { return std::bit_cast<size_t>(value); }
  size_t operator()(DType value) const { return static_cast<size_t>(value); }
  size_t operator()(const std::string& value) const { return hash_text(value); }
  size_t operator()(const sym::Expr& value) const { return value.hash(); }
  size_t operator()(const FunctionPtr& value) const { return structural_hash(*value); }
  size_t operator()(const Type& value) const {
    return hash_combine((*this)(value.shape), (*this)(value.fields));
  }
  size_t operator()(const Tensor& value) const {
    return hash_combine((*this)(value.shape()), hash_text(value.bytes().view().substr(0, kHashedBytes)));
  }
  template <typename T>
  size_t operator()(const std::vector<T>& list) const {
    size_t hash = list.size();
    for (const T& element : list) hash = hash_combine(hash, (*this)(element));
    return hash;
  }
};

// Parameters by position, then the nodes that have inputs, in order.
using Numbering = std::unordered_map<const Node*, size_t>;

Values number_nodes(const Function& function, Numbering& numbering) {
  for (const Value& param : function.params) numbering.emplace(param.get(), numbering.size());
  Values inner;
  for (const Value& node : function.nodes) {
    if (node->inputs.empty() && !has_effect(*node)) continue;
    numbering.emplace(node.get(), numbering.size());
    inner.push_back(node);
  }
  return inner;
}

bool same_operation(const Value& a, const Value& b) {
  return a->op == b->op && a->type == b->type && structural_equal(a->attrs, b->attrs);
}

size_t hash_operation(const Value& node) {
  return hash_combine(hash_text(node->op->name), structural_hash(node->attrs));
}

}  // namespace

bool structural_equal(const Attr& a, const Attr& b) {
  if (a.index() != b.index()) return false;
  if (const auto* real = std::get_if<double>(&a))
    return std::bit_cast<uint64_t>(*real) == std::bit_cast<uint64_t>(std::get<double>(b));
  if (const auto* function = std::get_if<FunctionPtr>(&a))
    return structural_equal(**function, *std::get<FunctionPtr>(b));
  return a == b;
}

bool structural_equal(const Attrs& a, const Attrs& b) {
  return std::ranges::equal(a.entries(), b.entries(), [](const Attrs::Entry& x, const Attrs::Entry& y) {
    return x.first == y.first && structural_equal(x.second, y.second);
  });
}

// Nodes are listed in an order that follows from the structure, so equal functions agree place by place.
bool structural_equal(const Function& a, const Function& b) {
  if (&a == &b) return true;
  if (const FunctionPtr numbered = with_numbered_sizes(a)) return structural_equal(*numbered, b);
  if (const FunctionPtr numbered = with_numbered_sizes(b)) return structural_equal(a, *numbered);
  if (!structural_equal(a.attrs.without(kBoundaryKey), b.attrs.without(kBoundaryKey)) ||
      !std::ranges::equal(a.params, b.params, {}, &Node::type, &Node::type))
    return false;
  Numbering in_a;
  Numbering in_b;
  const Values inner_a = number_nodes(a, in_a);
  const Values inner_b = number_nodes(b, in_b);
  const auto same_operand = [&](const Value& x, const Value& y) {
    const auto place_a = in_a.find(x.get());
    const auto place_b = in_b.find(y.get());
    if (place_a == in_a.end()) return place_b == in_b.end() && (x == y || same_operation(x, y));
    return place_b != in_b.end() && place_a->second == place_b->second;
  };
  const auto same_node = [&](const Value& x, const Value& y) {
    return same_operation(x, y) && std::ranges::equal(x->inputs, y->inputs, same_operand);
  };
  return std::ranges::equal(inner_a, inner_b, same_node) && same_operand(a.result, b.result);
}

bool structural_equal(const Module& a, const Module& b) {
  return std::ranges::equal(a.functions, b.functions, [](const auto& x, const auto& y) {
    return x.first == y.first && structural_equal(*x.second, *y.second);
  });
}

size_t structural_hash(const Module& module) {
  size_t hash = 0;
  for (const auto& [name, function] : module.functions)
    hash = hash_combine(hash_combine(hash, hash_text(name)), structural_hash(*function));
  return hash;
}

size_t structural_hash(const Attrs& attrs) {
  size_t hash = 0;
  for (const auto& [key, value] : attrs.entries()) hash = hash_combine(hash, std::visit(AttrHash(), value));
  return hash;
}

size_t structural_hash(const Function& function) {
  if (const FunctionPtr numbered = with_numbered_sizes(function)) return structural_hash(*numbered);
  Numbering numbering;
  const auto hash_operand = [&](const Value& operand) {
    const auto place = numbering.find(operand.get());
    return place == numbering.end() ? hash_operation(operand) : place->second;
  };
  size_t hash = structural_hash(function.attrs.without(kBoundaryKey));
  for (const Value& param : function.params) hash = hash_combine(hash, AttrHash()(param->shape()));
  for (const Value& node : number_nodes(function, numbering)) {
    hash = hash_combine(hash, hash_operation(node));
    for (const Value& input : node->inputs) hash = hash_combine(hash, hash_operand(input));
  }
  return hash_combine(hash, hash_operand(function.result));
}

}  // namespace onefold::graph
