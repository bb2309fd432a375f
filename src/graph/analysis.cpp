#include "graph/analysis.h"

#include "graph/control.h"
#include "graph/structure.h"

namespace onefold::graph {
namespace {

Values parameters_among(Values nodes) {
  std::erase_if(nodes, [](const Value& node) { return !node->is(kParameter); });
  return nodes;
}

}  // namespace

Values free_variables(const Value& value) { return parameters_among(post_order({value})); }

Values free_variables(const Function& function) { return parameters_among(function.nodes); }

std::unordered_map<const Node*, Values> users(const Function& function) {
  std::unordered_map<const Node*, Values> result;
  for (const Value& param : function.params) result.try_emplace(param.get());
  for (const Value& node : function.nodes) {
    result.try_emplace(node.get());
    for (const Value& input : node->inputs) result[input.get()].push_back(node);
  }
  return result;
}

void for_each_node(const Function& function, const std::function<void(const Value&)>& visit) {
  for (const Value& node : function.nodes) {
    for (const FunctionPtr& inner : functions_in(*node)) for_each_node(*inner, visit);
    visit(node);
  }
}

std::set<std::string> reachable_functions(const Module& module, const std::string& entry) {
  std::set<std::string> reached{entry};
  for (std::vector<std::string> pending{entry}; !pending.empty();) {
    const auto found = module.functions.find(pending.back());
    pending.pop_back();
    if (found == module.functions.end()) continue;
    for_each_node(*found->second, [&](const Value& node) {
      if (node->is(kGlobal) && reached.insert(node->attrs.get<std::string>("name")).second)
        pending.push_back(node->attrs.get<std::string>("name"));
    });
  }
  return reached;
}

}  // namespace onefold::graph
