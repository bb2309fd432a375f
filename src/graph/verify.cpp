#include "graph/verify.h"

#include <unordered_set>

#include "base/error.h"
#include "graph/control.h"
#include "graph/sizes.h"
#include "graph/structure.h"

namespace onefold::graph {
namespace {

void verify_type(const Value& value) {
  const Node& node = *value;
  Type inferred;
  try {
    inferred = remake(value, node.inputs, node.attrs)->type;
  } catch (const InvalidModel& error) {
    throw InternalError("{} is invalid: {}", describe(node), error.what());
  }
  if (inferred != node.type) {
    throw InternalError("{} has the type {}, but its operator gives {}", describe(node), node.type.str(),
                        inferred.str());
  }
}

void verify_global(const Node& node, const Module& module) {
  const auto& name = node.attrs.get<std::string>("name");
  const auto found = module.functions.find(name);
  if (found == module.functions.end()) throw InternalError("the module has no function '{}'", name);
  if (const Type actual = type_of(*found->second); !compatible(actual, node.type))
    throw InternalError("'{}' is declared as {}, but is {}", name, node.type.str(), actual.str());
}

void verify_function(const Function& function, const Module& module,
                     std::unordered_set<const Function*>& verified) {
  if (!verified.insert(&function).second) return;
  std::unordered_set<const Node*> defined;
  std::unordered_set<std::string> sizes;
  for (const sym::Expr& size : entry_sizes(types_of(function.params))) sizes.insert(size.str());
  for (const Value& param : function.params) {
    if (!param->is(kParameter)) throw InternalError("{} is listed as a parameter", describe(*param));
    if (!defined.insert(param.get()).second) throw InternalError("a parameter is listed twice");
  }
  for (const Value& node : function.nodes) {
    if (node->is(kParameter)) {
      throw InternalError("'{}' is a free variable", node->attrs.get<std::string>("name"));
    }
    for (const Value& input : node->inputs) {
      if (!defined.contains(input.get())) throw InternalError("{} comes before its input", describe(*node));
    }
    if (!defined.insert(node.get()).second) throw InternalError("{} is listed twice", describe(*node));
    verify_type(node);
    if (node->is(kGlobal)) verify_global(*node, module);
    for (const sym::Expr& size : bound_sizes(*node)) {
      if (!sizes.insert(size.str()).second) throw InternalError("the size {} is bound twice", size.str());
    }
    for (const FunctionPtr& inner : functions_in(*node)) verify_function(*inner, module, verified);
  }
  if (!defined.contains(function.result.get())) throw InternalError("the result is not among the nodes");
}

}  // namespace

void verify(const Module& module) {
  std::unordered_set<const Function*> verified;
  for (const auto& [name, function] : module.functions) {
    try {
      verify_function(*function, module, verified);
    } catch (Error& error) {
      error.add_context(fmt::format("function '{}'", name));
      throw;
    }
  }
}

}  // namespace onefold::graph
