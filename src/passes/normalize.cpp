// InferType and Normalize.
#include <algorithm>

#include "base/error.h"
#include "graph/effects.h"
#include "graph/structure.h"
#include "graph/verify.h"
#include "passes/standard.h"

namespace onefold::passes {
namespace {

using graph::FunctionPtr;
using graph::Value;

// A node is typed when it is made. What no node can know by itself is whether the module has the functions
// that it declares, and whether each variable is bound.
graph::Module check_module(const graph::Module& module, const Context& /*context*/) {
  try {
    graph::verify(module);
  } catch (const InternalError& error) {
    throw InvalidModel("{}", error.what());
  }
  return module;
}

bool is_plain_call(const Value& node) {
  return node->is(graph::kCall) && node->attrs.get<FunctionPtr>("callee")->attrs.entries().empty();
}

bool is_field_of_tuple(const Value& node) {
  return node->is(graph::kProject) && node->inputs[0]->is(graph::kTuple);
}

FunctionPtr normal_form(const FunctionPtr& function) {
  const auto is_abnormal = [&](const Value& node) {
    return is_plain_call(node) || is_field_of_tuple(node) ||
           (node->is(graph::kAfter) && node != function->result);
  };
  if (std::ranges::none_of(function->nodes, is_abnormal)) return function;
  const FunctionPtr flat = graph::transform(function, [](const Value&, const Value& node) {
    if (!is_plain_call(node)) return node;
    return graph::inline_call(*graph::rewrite_functions(node->attrs.get<FunctionPtr>("callee"), normal_form),
                              node->inputs);
  });
  // Its result now lists every effect, so the inner lists say nothing more.
  return graph::transform(flat, [&](const Value& old, const Value& node) {
    if (node->is(graph::kAfter) && old != flat->result) return node->inputs.back();
    return is_field_of_tuple(node) ? node->inputs[0]->inputs[node->attrs.get<int64_t>("index")] : node;
  });
}

}  // namespace

Pass infer_type() { return {.name = "InferType", .run = check_module}; }

Pass normalize() {
  return function_pass("Normalize", 0,
                       [](const FunctionPtr& function, const Context&) { return normal_form(function); });
}

}  // namespace onefold::passes
