// Values, functions and control flow.
#include <unordered_set>

#include "base/error.h"
#include "gil.h"
#include "graph/analysis.h"
#include "graph/effects.h"
#include "graph/equal.h"
#include "graph/print.h"
#include "graph/sizes.h"
#include "graph/structure.h"
#include "graph/trace.h"
#include "ir.h"

namespace onefold::python {
namespace {

using graph::FunctionPtr;
using graph::Type;
using graph::Value;
using graph::Values;

Value parameter(std::string name, Type type) {
  if (name.empty()) throw InvalidInput("a parameter needs a name");
  sym::Exprs unnamed;
  return graph::parameter(std::move(name), graph::with_fresh_sizes(std::move(type), unnamed));
}

Values as_parameters(Values params) {
  std::unordered_set<Value> seen;
  for (const Value& param : params) {
    if (!param->is(graph::kParameter))
      throw InvalidInput("{} cannot be a parameter: make one with ir.parameter", describe(*param));
    if (!seen.insert(param).second)
      throw InvalidInput("the parameter '{}' is listed twice", param->attrs.get<std::string>("name"));
  }
  return params;
}

graph::Attrs as_function_attrs(graph::Attrs attrs) {
  attrs.flag(graph::kPrimitiveKey);
  for (const std::string_view key : {graph::kCompositeKey, graph::kBackendKey, graph::kSymbolKey}) {
    if (attrs.has(key)) attrs.get<std::string>(key);
  }
  return attrs;
}

graph::Body body_of(const Callback& callback) {
  return [&callback] { return callback.call<Value>(); };
}

FunctionPtr trace_function(Values params, const Callback& body, graph::Attrs attrs) {
  return graph::define(as_parameters(std::move(params)), body_of(body), as_function_attrs(std::move(attrs)));
}

// Keeps the checks of sizes, which outlive the nodes that asked for them.
FunctionPtr remake_function(const FunctionPtr& function, Value result, graph::Attrs attrs) {
  return graph::make_function(function->params, std::move(result), as_function_attrs(std::move(attrs)),
                              function->checks);
}

Value trace_closure(Values params, const Callback& body) {
  return checked(graph::lambda(as_parameters(std::move(params)), body_of(body)));
}

Value trace_if(Value condition, const Callback& then_body, const Callback& else_body) {
  return checked(graph::if_then_else(std::move(condition), body_of(then_body), body_of(else_body)));
}

Value trace_loop(Value condition, Values initial, const Callback& step, std::vector<Type> types) {
  const auto next = [&](const Values& carried) { return step.call<Values>(carried); };
  return checked(graph::while_loop(std::move(condition), std::move(initial), next, std::move(types)));
}

Value with_inputs(const Value& node, Values inputs) {
  if (graph::types_of(inputs) == graph::types_of(node->inputs))
    return graph::with_inputs(node, std::move(inputs));
  graph::require_input_count(*node->op, inputs.size());
  return checked(graph::with_inputs(node, std::move(inputs)));
}

Value with_attrs(const Value& node, const nb::object& changes) {
  graph::Attrs attrs = node->attrs;
  const graph::Attrs changed = attrs_for(*node->op, changes);
  for (const auto& [key, value] : changed.entries()) attrs = attrs.with(key, value);
  return checked(graph::remake(node, node->inputs, std::move(attrs)));
}

// Nodes that the callback makes have the origin of `old`.
nb::object replace_node(const Value& old, const Callback& callback, const Value& current) {
  const graph::OriginScope scope(old->origin);
  return callback.call<nb::object>(current);
}

bool functions_equal(const FunctionPtr& a, const FunctionPtr& b) { return graph::structural_equal(*a, *b); }

int64_t function_hash(const FunctionPtr& function) {
  return static_cast<int64_t>(graph::structural_hash(*function));
}

}  // namespace

void define_graph(nb::module_& module) {
  def(module, "parameter", parameter);
  def(module, "constant", +[](Tensor value) { return checked(graph::constant(std::move(value))); });
  def(module, "node_op", +[](const Value& node) { return std::string(node->op->name); });
  def(module, "node_inputs", +[](const Value& node) { return node->inputs; });
  def(module, "node_attrs", +[](const Value& node) { return attrs_to_python(*node->op, node->attrs); });
  def(module, "node_functions", +[](const Value& node) { return graph::functions_in(*node); });
  def(module, "node_type", +[](const Value& node) { return node->type; });
  def(module, "node_origin", +[](const Value& node) { return node->origin; });
  def(module, "with_inputs", with_inputs);
  def(module, "with_attrs", with_attrs);
  def(module, "replace_node", replace_node);
  def(module, "post_order", +[](const Value& root) { return graph::post_order({root}); });
  def(module, "free_in_value", +[](const Value& node) { return graph::free_variables(node); });

  def(module, "trace_function", trace_function);
  def(module, "remake_function", remake_function);
  def(module, "function_params", +[](const FunctionPtr& function) { return function->params; });
  def(module, "function_nodes", +[](const FunctionPtr& function) { return function->nodes; });
  def(module, "function_result", +[](const FunctionPtr& function) { return function->result; });
  def(module, "function_attrs", +[](const FunctionPtr& function) { return function->attrs; });
  def(module, "function_type", +[](const FunctionPtr& function) { return graph::type_of(*function); });
  def(module, "function_text", +[](const FunctionPtr& function) { return graph::to_string(*function); });
  def(module, "functions_equal", functions_equal);
  def(module, "function_hash", function_hash);
  def(
      module, "free_in_function",
      +[](const FunctionPtr& function) { return graph::free_variables(*function); });

  def(module, "trace_closure", trace_closure);
  def(module, "trace_if", trace_if);
  def(module, "trace_loop", trace_loop);
}

}  // namespace onefold::python
