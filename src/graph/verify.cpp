#include "graph/verify.h"

#include <unordered_set>

#include "base/error.h"
#include "graph/structure.h"

namespace onefold::graph {
namespace {

void verify_type(const Node& node) {
  Type inferred;
  try {
    inferred = make(*node.op, node.inputs, node.attrs)->type;
  } catch (const InvalidModel& error) {
    throw InternalError("{} is invalid: {}", describe(node), error.what());
  }
  if (inferred != node.type) {
    throw InternalError("{} has the type {}, but its operator gives {}", describe(node), node.type.str(),
                        inferred.str());
  }
}

void verify_function(const Function& function, std::unordered_set<const Function*>& verified) {
  if (!verified.insert(&function).second) return;
  std::unordered_set<const Node*> defined;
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
    verify_type(*node);
    for (const auto& [key, value] : node->attrs.entries()) {
      if (const auto* callee = std::get_if<FunctionPtr>(&value)) verify_function(**callee, verified);
    }
  }
  if (!defined.contains(function.result.get())) throw InternalError("the result is not among the nodes");
}

}  // namespace

void verify(const Module& module) {
  std::unordered_set<const Function*> verified;
  for (const auto& [name, function] : module.functions) {
    try {
      verify_function(*function, verified);
    } catch (Error& error) {
      error.add_context(fmt::format("function '{}'", name));
      throw;
    }
  }
}

}  // namespace onefold::graph
