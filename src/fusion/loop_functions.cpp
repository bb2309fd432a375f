#include "fusion/loop_functions.h"

#include <algorithm>
#include <unordered_map>

#include "base/error.h"
#include "fusion/fuse_ops.h"
#include "graph/analysis.h"
#include "graph/equal.h"
#include "graph/structure.h"
#include "ops/loop_function.h"

namespace onefold::fusion {
namespace {

using graph::FunctionPtr;
using graph::Module;
using graph::Value;
using graph::Values;
using Rewrite = std::function<Value(const Value&)>;

// A group's name lists this many of its operators.
constexpr int kMaxNamedOperators = 6;

bool has_owner(const graph::Function& function) {
  return function.attrs.has(graph::kBackendKey) ||
         (function.attrs.has(graph::kCompositeKey) && !function.attrs.flag(graph::kPrimitiveKey));
}

bool is_structure(const Value& node) {
  return node->is(graph::kConstant) || node->is(graph::kTuple) || node->is(graph::kProject);
}

FunctionPtr rewrite_nodes(const FunctionPtr& function, const Rewrite& rewrite) {
  if (has_owner(*function) || function->attrs.has(ops::kLoopNameKey)) return function;
  const auto descend = [&](const FunctionPtr& inner) { return rewrite_nodes(inner, rewrite); };
  return graph::transform(function, [&](const Value& /*old*/, const Value& node) {
    return rewrite(node->is(ops::kCallLoops) ? node : graph::with_functions(node, descend));
  });
}

Module rewrite_nodes(Module module, const Rewrite& rewrite) {
  for (auto& entry : module.functions) entry.second = rewrite_nodes(entry.second, rewrite);
  return module;
}

const std::string& name_of(const graph::Function& function) {
  return function.attrs.get<std::string>(ops::kLoopNameKey);
}

void for_each_loop_function(const Module& module, const std::function<void(const FunctionPtr&)>& visit) {
  for (const auto& entry : module.functions) {
    graph::for_each_node(*entry.second, [&](const Value& node) {
      if (const FunctionPtr callee = ops::loop_callee(*node)) visit(callee);
    });
  }
}

Value with_callee(const Value& call, FunctionPtr callee) {
  return graph::remake(call, call->inputs, call->attrs.with("callee", std::move(callee)));
}

// Makes loop functions with names that the module does not have yet.
class Outliner {
 public:
  explicit Outliner(const Module& module) {
    for_each_loop_function(module,
                           [&](const FunctionPtr& function) { uses_.try_emplace(name_of(*function)); });
  }

  Value call(const FunctionPtr& definition, const std::string& stem, Values arguments) {
    std::string name = stem;
    while (!uses_.try_emplace(name).second) name = fmt::format("{}_{}", stem, ++uses_[stem]);
    const FunctionPtr callee = ops::loop_function(definition, std::move(name));
    return ops::call_loops(callee, std::move(arguments), ops::size_parameters(*callee));
  }

 private:
  std::unordered_map<std::string, int> uses_;
};

Value legalize(const Value& node, Outliner& outliner) {
  if (is_structure(node) || node->is(ops::kCallLoops) || !ops::has_loops(node)) return node;
  Values params;
  Values arguments;
  Values inputs;
  std::unordered_map<const graph::Node*, Value> inside;
  for (const Value& input : node->inputs) {
    Value& known = inside[input.get()];
    if (input->is(graph::kConstant) && input->rank() == 0) known = input;
    if (known == nullptr) {
      known = params.emplace_back(graph::parameter(fmt::format("p{}", params.size()), input->type));
      arguments.push_back(input);
    }
    inputs.push_back(known);
  }
  return outliner.call(graph::make_function(std::move(params), graph::with_inputs(node, std::move(inputs))),
                       std::string(node->op->name), std::move(arguments));
}

bool calls_tuned_function(const Value& node) {
  const FunctionPtr callee = ops::loop_callee(*node);
  return callee != nullptr && ops::is_tuned(*callee);
}

Value fuse(const Value& node, Outliner& outliner) {
  if (group_of(node) == nullptr || has_owner(*group_of(node))) return node;
  const auto& group = node->attrs.get<FunctionPtr>("callee");
  if (group->attrs.has(ops::kLoopNameKey))
    return ops::call_loops(group, node->inputs, ops::size_parameters(*group));
  if (std::ranges::any_of(group->nodes, calls_tuned_function))
    return graph::inline_call(*group, node->inputs);
  if (!std::ranges::all_of(group->nodes, ops::has_loops)) return node;
  const FunctionPtr flat = open_loop_calls(group);
  std::string name = "fused";
  int named = 0;
  for (const Value& member : flat->nodes) {
    if (!is_structure(member) && named++ < kMaxNamedOperators) name += fmt::format("_{}", member->op->name);
  }
  return outliner.call(flat, name, node->inputs);
}

}  // namespace

Module legalize_ops(const Module& module) {
  Outliner outliner(module);
  return rewrite_nodes(module, [&](const Value& node) { return legalize(node, outliner); });
}

Module fuse_tir(const Module& module) {
  Outliner outliner(module);
  return rewrite_nodes(module, [&](const Value& node) { return fuse(node, outliner); });
}

Module narrow_indices(const Module& module, bool force) {
  const auto fits = [](const sym::Expr& size) { return sym::prove_less_equal(size, ops::kMaxNarrowSize); };
  return rewrite_nodes(fuse_tir(module), [&](const Value& node) {
    const FunctionPtr callee = ops::loop_callee(*node);
    if (callee == nullptr || callee->attrs.flag(ops::kNarrowKey)) return node;
    if (!force && !std::ranges::all_of(ops::tensor_sizes(*group_of(graph::expand(node))), fits)) return node;
    return with_callee(node, ops::with_attribute(*callee, ops::kNarrowKey, int64_t{1}));
  });
}

std::map<std::string, FunctionPtr> loop_functions(const Module& module) {
  std::map<std::string, FunctionPtr> functions;
  for_each_loop_function(module, [&](const FunctionPtr& function) {
    if (!graph::structural_equal(*functions.try_emplace(name_of(*function), function).first->second,
                                 *function))
      throw InvalidModel("two different loop functions are named '{}'", name_of(*function));
  });
  return functions;
}

Module with_loop_function(const Module& module, const FunctionPtr& function) {
  return rewrite_nodes(module, [&](const Value& node) {
    const FunctionPtr callee = ops::loop_callee(*node);
    return callee != nullptr && name_of(*callee) == name_of(*function) ? with_callee(node, function) : node;
  });
}

Module bind_loop_calls(const Module& module) {
  // A plain call of a function with 32-bit indices needs its entry check too.
  bool has_any = false;
  for (const auto& entry : module.functions) {
    graph::for_each_node(*entry.second, [&](const Value& node) {
      has_any |= node->is(ops::kCallLoops) || (group_of(node) != nullptr && ops::is_tuned(*group_of(node)));
    });
  }
  if (!has_any) return module;
  return rewrite_nodes(fuse_tir(module), [](const Value& node) {
    return node->is(ops::kCallLoops) ? graph::expand(node) : node;
  });
}

FunctionPtr open_loop_calls(const FunctionPtr& function) {
  if (function->nesting == 0) return function;
  return graph::transform(function, [](const Value& /*old*/, const Value& node) {
    const FunctionPtr callee = ops::loop_callee(*node);
    if (callee == nullptr || ops::is_tuned(*callee) || callee->attrs.has(graph::kBoundaryKey)) return node;
    return graph::inline_call(*group_of(graph::expand(node)), node->inputs);
  });
}

}  // namespace onefold::fusion
