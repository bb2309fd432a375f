// Rewrites a function by a table of rules, or a module by one pattern and a callback.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "graph/function.h"
#include "pattern/pattern.h"
#include "pattern/uses.h"

namespace onefold::pattern {

struct Rule {
  std::string name;
  Pattern pattern;
  // Gives what takes the place of the match's root, which has its type; or null, and is then offered the next
  // way to match. New nodes have the origins of the matched calls.
  std::function<Value(const Match&, const Uses&)> replace;
};

using Rules = std::vector<Rule>;

// Visits each node after its inputs, and applies the first rule that accepts it; then does the same to the
// replacement's new nodes. Rules that never settle are cut short, which leaves a valid function. `on_fire`
// hears of each rule that is applied.
graph::FunctionPtr rewrite(const graph::FunctionPtr& function, const Rules& rules,
                           const std::function<void(const Rule&)>& on_fire = {});

// Gives what takes the place of the match's root; or null, or the root, to be offered the next way to match.
using Callback = std::function<Value(const Match&)>;

// For a user's own rule. Each node of each function is offered once, after its inputs have been rewritten,
// and what the callback makes is not offered: so it ends even if the callback always fires. With `repeat`,
// that is done over again until nothing changes. Throws InvalidInput if a replacement has another type or
// uses a parameter of another function, or if `repeat` does not settle.
graph::Module rewrite(const Pattern& pattern, const Callback& callback, graph::Module module,
                      bool repeat = false);

// The union of the nodes' origins, cut to a length that keeps the collapse of a long chain linear in time.
graph::Origin replacement_origin(const Values& replaced);

}  // namespace onefold::pattern
