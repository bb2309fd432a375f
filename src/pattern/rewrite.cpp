#include "pattern/rewrite.h"

#include <algorithm>
#include <unordered_map>

#include "base/error.h"
#include "graph/prefetch.h"

namespace onefold::pattern {
namespace {

using graph::FunctionPtr;
using graph::Node;

constexpr size_t kLongestOrigin = 48;
// Rules may fire this often on account of one node in one sweep.
constexpr int kFiringsPerNode = 32;
// A later sweep finds only what waited for a node's other users to go away.
constexpr int kSweeps = 4;

class RuleIndex {
 public:
  explicit RuleIndex(const Rules& rules) {
    for (const Rule& rule : rules) {
      const auto roots = rule.pattern.root_operators();
      if (roots) {
        for (const graph::Op* op : *roots) by_root_.try_emplace(op, general_).first->second.push_back(&rule);
      } else {
        general_.push_back(&rule);
        for (auto& [op, list] : by_root_) list.push_back(&rule);
      }
    }
  }

  // In the table's order.
  const std::vector<const Rule*>& candidates(const Node& node) const {
    const auto found = by_root_.find(node.op);
    return found == by_root_.end() ? general_ : found->second;
  }

 private:
  std::unordered_map<const graph::Op*, std::vector<const Rule*>> by_root_;
  std::vector<const Rule*> general_;
};

// One walk over a function. `live_` counts uses in the new graph, where an old node that is yet to be visited
// stands in for the user that it will become.
class Sweep {
 public:
  Sweep(const RuleIndex& index, const std::function<void(const Rule&)>& on_fire)
      : index_(index), on_fire_(on_fire) {}

  FunctionPtr run(const FunctionPtr& function) {
    const Uses original(*function);
    for (const Value& param : function->params) {
      if (original.count(param) != 0) adopt(param, param, original.count(param));
    }
    for (const Value& node : function->nodes) {
      prefetch_after(node, function->nodes);
      Values inputs;
      for (const Value& input : node->inputs) inputs.push_back(rebuilt_.at(input.get()).value);
      const Value current = graph::with_inputs(node, std::move(inputs));
      const size_t uses = original.count(node);
      adopt(node, current, uses);
      for (const Value& input : node->inputs) release(input);
      firings_left_ = kFiringsPerNode;
      rebuilt_.at(node.get()).value = settle(current, uses);
    }
    Value result = rebuilt_.at(function->result.get()).value;
    if (result == function->result) return function;
    return graph::make_function(function->params, std::move(result), function->attrs, function->checks);
  }

 private:
  struct Rebuilt {
    Value value;
    size_t waiting = 0;  // Users that are yet to be visited.
  };

  void adopt(const Value& old, const Value& current, size_t uses) {
    live_.add(current, uses);
    rebuilt_[old.get()] = {current, uses};
  }

  // Forgetting a value after its last user frees a replaced weight at once.
  void release(const Value& old) {
    Rebuilt& entry = rebuilt_.at(old.get());
    live_.remove(entry.value, 1);
    if (--entry.waiting == 0) rebuilt_.erase(old.get());
  }

  // Applies rules until none accepts the node, and hands `uses` of its uses on to each replacement.
  Value settle(Value node, size_t uses) {
    while (firings_left_ > 0) {
      Value replacement = apply_first_rule(node);
      if (replacement == nullptr) break;
      --firings_left_;
      const bool is_new = live_.count(replacement) == 0;
      std::unordered_map<Value, Value> settled;
      if (is_new) replacement = with_settled_inputs(replacement, settled);
      live_.add(replacement, uses);
      for (const auto& [fresh, value] : settled) live_.remove(value, 1);
      live_.remove(node, uses);
      node = std::move(replacement);
      if (!is_new) break;
    }
    return node;
  }

  // Recurses only through the nodes that one rule made. Each value in `settled` holds one use.
  Value with_settled_inputs(const Value& fresh, std::unordered_map<Value, Value>& settled) {
    Values inputs = fresh->inputs;
    for (Value& input : inputs) {
      if (!settled.contains(input) && live_.count(input) == 0) {
        const Value current = with_settled_inputs(input, settled);
        live_.add(current, 1);
        settled.emplace(input, settle(current, 1));
      }
      if (const auto found = settled.find(input); found != settled.end()) input = found->second;
    }
    return graph::with_inputs(fresh, std::move(inputs));
  }

  Value apply_first_rule(const Value& node) const {
    for (const Rule* rule : index_.candidates(*node)) {
      Value replacement;
      const bool fired = rule->pattern.match(node, [&](const Match& match) {
        const graph::OriginScope scope(match.calls().size() > 1 ? replacement_origin(match.calls())
                                                                : node->origin);
        replacement = rule->replace(match, live_);
        return replacement != nullptr && replacement != node;
      });
      if (!fired) continue;
      if (!compatible(replacement->type, node->type)) {
        throw InternalError("the rule '{}' changed the type of {} from {} to {}", rule->name, describe(*node),
                            node->type.str(), replacement->type.str());
      }
      if (on_fire_) on_fire_(*rule);
      return replacement;
    }
    return nullptr;
  }

  const RuleIndex& index_;
  const std::function<void(const Rule&)>& on_fire_;
  graph::NodeMap<Rebuilt> rebuilt_;
  Uses live_;
  int firings_left_ = 0;
};

}  // namespace

FunctionPtr rewrite(const FunctionPtr& function, const Rules& rules,
                    const std::function<void(const Rule&)>& on_fire) {
  const RuleIndex index(rules);
  if (std::ranges::all_of(function->nodes,
                          [&](const Value& node) { return index.candidates(*node).empty(); }))
    return function;
  FunctionPtr current = function;
  for (int sweep = 0; sweep < kSweeps; ++sweep) {
    FunctionPtr next = Sweep(index, on_fire).run(current);
    if (next == current) break;
    current = std::move(next);
    // Rules that keep adding nodes would multiply the size again in each sweep.
    if (current->nodes.size() > kFiringsPerNode / 2 * function->nodes.size()) break;
  }
  return current;
}

graph::Origin replacement_origin(const Values& replaced) {
  graph::Origin origin = graph::merged_origin(replaced);
  origin.resize(std::min(origin.size(), kLongestOrigin));
  return origin;
}

}  // namespace onefold::pattern
