// DeadCodeElimination. A function holds only what its result and its effects need, so what is left to drop is
// captures that nothing uses, with all that computes them, and functions that nothing reaches.
#include "graph/analysis.h"
#include "graph/specialize.h"
#include "passes/standard.h"

namespace onefold::passes {
namespace {

using graph::FunctionPtr;
using graph::Value;

FunctionPtr drop_unused_captures(const FunctionPtr& function) {
  if (function->nesting == 0) return function;
  return graph::transform(function, [](const Value&, const Value& node) {
    return graph::without_captures(node, [](const Value&, bool is_used) { return !is_used; });
  });
}

graph::Module eliminate(graph::Module module, const Context& /*context*/) {
  std::vector<std::string> entries;
  for (auto& [name, function] : module.functions) {
    function = graph::rewrite_functions(function, drop_unused_captures);
    if (name == "main" || function->attrs.has(graph::kSymbolKey)) entries.push_back(name);
  }
  // Without "main" it is a library, and any of its functions may be wanted.
  if (!module.functions.contains("main")) return module;
  const std::set<std::string> reached = graph::reachable_functions(module, std::move(entries));
  std::erase_if(module.functions, [&](const auto& entry) { return !reached.contains(entry.first); });
  return module;
}

}  // namespace

Pass dead_code_elimination() { return {.name = "DeadCodeElimination", .level = 1, .run = eliminate}; }

}  // namespace onefold::passes
