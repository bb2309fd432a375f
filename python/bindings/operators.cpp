// The operator registry, and users' own operators.
#include <algorithm>

#include "base/error.h"
#include "gil.h"
#include "graph/effects.h"
#include "graph/structure.h"
#include "ir.h"
#include "ops/primitives.h"
#include "ops/registry.h"

namespace onefold::python {
namespace {

using graph::Value;
using graph::Values;

// Kernels follow an index map without looking. Ours are right by construction; a user's must be proved so.
void require_in_range(const Value& node, std::string_view key, const graph::Shape& shape,
                      const Ints& skipped) {
  const auto& index = node->attrs.get<sym::Exprs>(key);
  for (int64_t axis = 0; axis < std::ssize(index); ++axis) {
    if (std::ranges::find(skipped, axis) != skipped.end()) continue;
    if (!sym::prove_nonnegative(index[axis]) || !sym::prove_less(index[axis], shape[axis])) {
      throw InvalidModel("the {} {} cannot be shown to lie within the size {} of axis {}", key,
                         index[axis].str(), shape[axis].str(), axis);
    }
  }
}

Value build(const std::string& name, Values inputs, const nb::object& attrs) {
  const graph::Op& op = ops::get_op(name);
  return checked(ops::build(op, std::move(inputs), attrs_for(op, attrs)));
}

std::vector<std::string> operator_names() {
  std::vector<std::string> names;
  for (const graph::Op* op : ops::all_ops()) names.emplace_back(op->name);
  return names;
}

nb::object describe_operator(const std::string& op_name) {
  const graph::Op& op = ops::get_op(op_name);
  const graph::Signature& signature = graph::signature_of(op);
  std::vector<nb::object> inputs;
  inputs.reserve(signature.inputs.size());
  for (const auto& input : signature.inputs)
    inputs.push_back(tuple_of(input.name, input.optional, input.variadic));
  std::vector<nb::object> attrs;
  for (const auto& attr : signature.attrs) {
    const nb::object fallback = attr.fallback ? attr_to_python(*attr.fallback, attr.kind) : nb::none();
    attrs.push_back(tuple_of(attr.name, std::string(name(attr.kind)), attr.optional, fallback));
  }
  return tuple_of(std::string(op.summary), inputs, attrs, ops::is_user_op(op));
}

// The callback sees new parameters and not the inputs, since a node's type must follow from its inputs'
// types.
Value expand_with(const Callback& expansion, const graph::Call& call) {
  Values params;
  for (const Value& input : call.inputs)
    params.push_back(graph::parameter(fmt::format("input{}", params.size()), input->type));
  const WithGil held;
  const auto function =
      graph::make_function(params, expansion.call<Value>(params, attrs_to_python(*call.op, call.attrs)));
  for (const Value& node : function->nodes) {
    if (node->is(graph::kParameter)) {
      throw InvalidInput("the expansion of {} uses '{}', which is not among its inputs", call.op->name,
                         node->attrs.get<std::string>("name"));
    }
    if (graph::has_effect(*node) || !graph::functions_in(*node).empty() || node->op->name == "global")
      throw Unsupported("the expansion of {} uses {}, and may only compute", call.op->name, node->op->name);
  }
  return graph::inline_call(*function, call.inputs);
}

void define_operator(std::string name, std::string signature, std::string summary,
                     const Callback& expansion) {
  ops::define_op({.name = std::move(name),
                  .signature = std::move(signature),
                  .summary = std::move(summary),
                  .expand = [expansion](graph::Call& call) { return expand_with(expansion, call); }});
}

}  // namespace

Value checked(Value node) {
  checked(node->type);
  if (!node->is(ops::prim::kView) && !node->is(ops::prim::kGather)) return node;
  if (sym::product(node->shape()) == 0) return node;
  const Ints from_data = node->attrs.has("axes") ? node->attrs.get<Ints>("axes") : Ints();
  require_in_range(node, "index", node->inputs[0]->shape(), from_data);
  if (node->attrs.has("inverse")) require_in_range(node, "inverse", node->shape(), {});
  return node;
}

void define_operators(nb::module_& module) {
  def(module, "build", build);
  def(module, "operator_names", operator_names);
  def(module, "describe_operator", describe_operator);
  def(module, "define_operator", define_operator);
}

}  // namespace onefold::python
