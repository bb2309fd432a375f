#include "graph/analysis.h"

#include "graph/control.h"
#include "graph/structure.h"

namespace onefold::graph {
namespace {

Values parameters_among(Values nodes) {
  std::erase_if(nodes, [](const Value& node) { return !node->is(kParameter); });
  return nodes;
}

std::set<std::string> named_functions(const Function& function) {
  std::set<std::string> names;
  for_each_node(function, [&](const Value& node) {
    if (node->is(kGlobal)) names.insert(node->attrs.get<std::string>("name"));
  });
  return names;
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

std::set<std::string> reachable_functions(const Module& module, std::vector<std::string> entries) {
  std::set<std::string> reached(entries.begin(), entries.end());
  while (!entries.empty()) {
    const auto found = module.functions.find(entries.back());
    entries.pop_back();
    if (found == module.functions.end()) continue;
    for (const std::string& name : named_functions(*found->second)) {
      if (reached.insert(name).second) entries.push_back(name);
    }
  }
  return reached;
}

// Takes away the functions that call none that is left, until there is no such function.
std::set<std::string> recursive_functions(const Module& module) {
  std::map<std::string, size_t> callees_left;
  std::map<std::string, std::vector<std::string>> callers;
  std::set<std::string> left;
  std::vector<std::string> leaves;
  for (const auto& [name, function] : module.functions) {
    const std::set<std::string> callees = named_functions(*function);
    for (const std::string& callee : callees) callers[callee].push_back(name);
    callees_left[name] = callees.size();
    left.insert(name);
    if (callees.empty()) leaves.push_back(name);
  }
  while (!leaves.empty()) {
    const std::string leaf = std::move(leaves.back());
    leaves.pop_back();
    left.erase(leaf);
    for (const std::string& caller : callers[leaf]) {
      if (--callees_left[caller] == 0) leaves.push_back(caller);
    }
  }
  return left;
}

}  // namespace onefold::graph
