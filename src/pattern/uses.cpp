#include "pattern/uses.h"

#include <algorithm>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/error.h"
#include "graph/prefetch.h"

namespace onefold::pattern {

using graph::Node;
using graph::Value;

Uses::Uses(const graph::Function& function) : counts_(function.nodes.size() + function.params.size()) {
  for (const Value& node : function.nodes) {
    prefetch_after(node, function.nodes);
    for (const Value& input : node->inputs) ++counts_[input.get()];
  }
  ++counts_[function.result.get()];
}

size_t Uses::count(const Value& node) const {
  const size_t* const found = counts_.find(node.get());
  return found == nullptr ? 0 : *found;
}

bool Uses::only_feed(const graph::Values& nodes, const Value& root) const {
  std::unordered_map<const Node*, size_t> inner_uses{{root.get(), 0}};
  for (const Value& node : nodes) inner_uses.emplace(node.get(), 0);
  for (const auto& entry : inner_uses) {
    for (const Value& input : entry.first->inputs) {
      if (const auto found = inner_uses.find(input.get()); found != inner_uses.end()) ++found->second;
    }
  }
  return std::ranges::all_of(
      nodes, [&](const Value& node) { return node == root || inner_uses.at(node.get()) == count(node); });
}

void Uses::add(const Value& node, size_t uses) {
  std::vector<std::pair<const Node*, size_t>> pending{{node.get(), uses}};
  while (!pending.empty()) {
    const auto [next, more] = pending.back();
    pending.pop_back();
    const auto [entry, is_new] = counts_.insert(next);
    entry += more;
    if (!is_new) continue;
    for (const Value& input : next->inputs) pending.emplace_back(input.get(), 1);
  }
}

void Uses::remove(const Value& node, size_t uses) {
  std::vector<std::pair<const Node*, size_t>> pending{{node.get(), uses}};
  while (!pending.empty()) {
    const auto [next, fewer] = pending.back();
    pending.pop_back();
    size_t& left = counts_.at(next);
    ONEFOLD_CHECK(left >= fewer);
    left -= fewer;
    if (left != 0) continue;
    counts_.erase(next);
    for (const Value& input : next->inputs) pending.emplace_back(input.get(), 1);
  }
}

}  // namespace onefold::pattern
