// A user's operator is opaque to every other pass, and its expansion is not.
#include "base/error.h"
#include "graph/structure.h"
#include "ops/registry.h"
#include "passes/standard.h"

namespace onefold::passes {
namespace {

using graph::FunctionPtr;
using graph::Value;

FunctionPtr expanded_in(const FunctionPtr& function);

// Recurses as deep as calls are nested, or as one user's operator is defined by another.
Value expanded(const Value& /*old*/, const Value& node) {
  if (node->is(graph::kCall) && !node->attrs.get<FunctionPtr>("callee")->attrs.flag(graph::kPrimitiveKey))
    return graph::with_functions(node, expanded_in);
  if (!ops::is_user_op(*node->op)) return node;
  const Value body = graph::expand(node);
  if (body->type != node->type) {
    throw InvalidInput("the expansion of {} gave {} and then {} for the same inputs", node->op->name,
                       node->type.str(), body->type.str());
  }
  return graph::transform(body, node->inputs, expanded);
}

FunctionPtr expanded_in(const FunctionPtr& function) { return graph::transform(function, expanded); }

}  // namespace

Pass expand_user_ops() {
  return function_pass("ExpandUserOps", 1,
                       [](const FunctionPtr& function, const Context&) { return expanded_in(function); });
}

}  // namespace onefold::passes
