// Rewriting by a rule that we did not write, and so cannot count on to settle or to keep types.
#include "base/error.h"
#include "graph/equal.h"
#include "graph/structure.h"
#include "pattern/rewrite.h"

namespace onefold::pattern {
namespace {

using graph::FunctionPtr;

// A repeated rewrite has failed to settle after this many rounds, or once the function is this many times as
// large as it was, and has more nodes than the allowance.
constexpr int kMostRounds = 100;
constexpr size_t kMostGrowth = 16;
constexpr size_t kNodeAllowance = 10'000;

Value offer(const Pattern& pattern, const Callback& callback, const Value& node) {
  Value replacement;
  const bool fired = pattern.match(node, [&](const Match& match) {
    const graph::OriginScope scope(match.calls().empty() ? node->origin : replacement_origin(match.calls()));
    replacement = callback(match);
    return replacement != nullptr && replacement != node;
  });
  if (!fired) return node;
  if (!compatible(replacement->type, node->type)) {
    throw InvalidInput("the rewrite replaced {}, which is {}, by a value that is {}", describe(*node),
                       node->type.str(), replacement->type.str());
  }
  return replacement;
}

FunctionPtr rewrite_once(const Pattern& pattern, const Callback& callback, const FunctionPtr& function) {
  FunctionPtr result = graph::transform(
      function, [&](const Value&, const Value& node) { return offer(pattern, callback, node); });
  for (const Value& node : result->nodes) {
    if (node->is(graph::kParameter)) {
      throw InvalidInput("the rewrite used '{}', which is no parameter of the function",
                         node->attrs.get<std::string>("name"));
    }
  }
  return result;
}

FunctionPtr rewrite_until_settled(const Pattern& pattern, const Callback& callback, FunctionPtr function) {
  const size_t most_nodes = std::max(kMostGrowth * function->nodes.size(), kNodeAllowance);
  int round = 0;
  while (round < kMostRounds && function->nodes.size() <= most_nodes) {
    FunctionPtr next = rewrite_once(pattern, callback, function);
    if (graph::structural_equal(*next, *function)) return function;
    function = std::move(next);
    ++round;
  }
  throw InvalidInput("the rewrite does not settle: it still changes the function after {} rounds", round);
}

}  // namespace

graph::Module rewrite(const Pattern& pattern, const Callback& callback, graph::Module module, bool repeat) {
  const graph::RewriteFunction each = [&](const FunctionPtr& function) {
    return repeat ? rewrite_until_settled(pattern, callback, function)
                  : rewrite_once(pattern, callback, function);
  };
  for (auto& [name, function] : module.functions) function = graph::rewrite_functions(function, each);
  return module;
}

}  // namespace onefold::pattern
