#include "pattern/uses.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/error.h"

namespace onefold::pattern {

using graph::Node;
using graph::Value;

Uses::Uses(const graph::Function& function) {
  counts_.reserve(function.nodes.size() + function.params.size());
  add(function.result, 1);
}

size_t Uses::count(const Value& node) const {
  const auto found = counts_.find(node.get());
  return found == counts_.end() ? 0 : found->second;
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
    const auto [entry, is_new] = counts_.try_emplace(next, 0);
    entry->second += more;
    if (!is_new) continue;
    for (const Value& input : next->inputs) pending.emplace_back(input.get(), 1);
  }
}

void Uses::remove(const Value& node, size_t uses) {
  std::vector<std::pair<const Node*, size_t>> pending{{node.get(), uses}};
  while (!pending.empty()) {
    const auto [next, fewer] = pending.back();
    pending.pop_back();
    const auto entry = counts_.find(next);
    ONEFOLD_CHECK(entry != counts_.end() && entry->second >= fewer);
    entry->second -= fewer;
    if (entry->second != 0) continue;
    counts_.erase(entry);
    for (const Value& input : next->inputs) pending.emplace_back(input.get(), 1);
  }
}

}  // namespace onefold::pattern
