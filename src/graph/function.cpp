#include "graph/function.h"

#include <algorithm>
#include <unordered_map>

#include "base/error.h"
#include "graph/control.h"
#include "graph/effects.h"
#include "graph/node_map.h"
#include "graph/prefetch.h"
#include "graph/structure.h"

namespace onefold::graph {
namespace {

constexpr int kDeepestNesting = 200;

using Renaming = NodeMap<Value>;

const Value& renamed(const Renaming& renaming, const Value& node) {
  const Value* const found = renaming.find(node.get());
  return found == nullptr ? node : *found;
}

Value rebuild(const Values& nodes, const Value& root, Renaming renaming, const Replace& replace) {
  for (const Value& node : nodes) {
    prefetch_after(node, nodes);
    Values inputs = node->inputs;
    for (Value& input : inputs) input = renamed(renaming, input);
    const OriginScope scope(node->origin);
    Value result = replace(node, with_inputs(node, std::move(inputs)));
    if (!compatible(result->type, node->type)) {
      throw InternalError("rewriting {} changed its type from {} to {}", describe(*node), node->type.str(),
                          result->type.str());
    }
    if (result != node) renaming[node.get()] = std::move(result);
  }
  return renamed(renaming, root);
}

}  // namespace

const FunctionPtr& Module::find(const std::string& name) const {
  const auto found = functions.find(name);
  if (found == functions.end()) throw InvalidModel("the module has no function '{}'", name);
  return found->second;
}

void require_tensor_interface(const Function& function) {
  for (const Value& param : function.params) {
    if (param->type.is_tensor()) continue;
    throw Unsupported("the input '{}' is {}, not a tensor", param->attrs.get<std::string>("name"),
                      param->type.str());
  }
  const Type& result = function.result->type;
  for (const Type& output : result.is_tuple() ? result.fields : std::vector{result}) {
    if (!output.is_tensor()) throw Unsupported("an output is {}, not a tensor", output.str());
  }
}

Values post_order(const Values& roots, const Values& boundary) {
  NodeMap<bool> seen;
  for (const Value& node : boundary) seen.insert(node.get());
  Values order;
  std::vector<std::pair<const Value*, size_t>> stack;
  for (const Value& root : roots) {
    if (seen.insert(root.get()).second) stack.emplace_back(&root, 0);
    while (!stack.empty()) {
      auto& [node, next] = stack.back();
      if (next == (*node)->inputs.size()) {
        order.push_back(*node);
        stack.pop_back();
      } else if (const Value& input = (*node)->inputs[next++]; seen.insert(input.get()).second) {
        stack.emplace_back(&input, 0);
      }
    }
  }
  return order;
}

FunctionPtr make_function(Values params, Value result, Attrs attrs, std::vector<Check> checks) {
  Values nodes = post_order({result}, params);
  if (Value ordered = with_effects_listed(result, nodes); ordered != result) {
    result = std::move(ordered);
    nodes = post_order({result}, params);
  }
  int nesting = 0;
  for (const Value& node : nodes) {
    for (const FunctionPtr& inner : functions_in(*node)) nesting = std::max(nesting, inner->nesting + 1);
  }
  if (nesting > kDeepestNesting) throw Unsupported("functions are nested more than {} deep", kDeepestNesting);
  std::unordered_multimap<size_t, sym::Expr> known;
  const auto is_new = [&](const sym::Expr& condition) {
    const auto [first, last] = known.equal_range(condition.hash());
    if (std::any_of(first, last, [&](const auto& entry) { return entry.second == condition; })) return false;
    known.emplace(condition.hash(), condition);
    return true;
  };
  std::erase_if(checks, [&](const Check& check) { return !is_new(check.nonnegative); });
  for (const Value& node : nodes) {
    for (const Check& check : node->checks) {
      if (is_new(check.nonnegative))
        checks.push_back({check.nonnegative, describe(*node) + ": " + check.message});
    }
  }
  return std::make_shared<const Function>(Function{std::move(params), std::move(nodes), std::move(result),
                                                   std::move(checks), std::move(attrs), nesting});
}

FunctionPtr transform(const FunctionPtr& function, const Replace& replace) {
  Value result = rebuild(function->nodes, function->result, Renaming(), replace);
  if (result == function->result) return function;
  return make_function(function->params, std::move(result), function->attrs, function->checks);
}

Value transform(const Value& root, const Values& boundary, const Replace& replace) {
  return rebuild(post_order({root}, boundary), root, Renaming(), replace);
}

FunctionPtr rewrite_functions(const FunctionPtr& function, const RewriteFunction& rewrite) {
  if (function->nesting == 0) return rewrite(function);
  const RewriteFunction inner = [&](const FunctionPtr& nested) {
    return nested->attrs.flag(kPrimitiveKey) ? nested : rewrite_functions(nested, rewrite);
  };
  return rewrite(transform(function, [&](const Value&, const Value& node) {
    return has_bodies(*node) ? with_functions(node, inner) : node;
  }));
}

Value with_functions(const Value& node, const RewriteFunction& rewrite) {
  std::optional<Attrs> changed;
  for (const auto& [key, value] : node->attrs.entries()) {
    const auto* function = std::get_if<FunctionPtr>(&value);
    if (function == nullptr) continue;
    if (FunctionPtr next = rewrite(*function); next != *function)
      changed = changed.value_or(node->attrs).with(key, std::move(next));
  }
  return changed ? remake(node, node->inputs, std::move(*changed)) : node;
}

std::vector<FunctionPtr> functions_in(const Node& node) {
  std::vector<FunctionPtr> functions;
  for (const auto& [key, value] : node.attrs.entries()) {
    if (const auto* function = std::get_if<FunctionPtr>(&value)) functions.push_back(*function);
  }
  return functions;
}

Value inline_call(const Function& function, const Values& arguments) {
  ONEFOLD_CHECK(arguments.size() == function.params.size());
  Renaming renaming;
  for (size_t i = 0; i < arguments.size(); ++i) renaming[function.params[i].get()] = arguments[i];
  return rebuild(function.nodes, function.result, std::move(renaming),
                 [](const Value& old, const Value& current) {
                   // Each call has effects of its own, even those that take no argument.
                   return current == old && has_effect(*old) ? remake(old, old->inputs, old->attrs) : current;
                 });
}

Value expand_fully(const Value& root, const Values& boundary, const std::function<bool(const Value&)>& keep) {
  return transform(root, boundary, [&](const Value&, const Value& node) {
    if (keep && keep(node)) return node;
    if (node->is(kProject) && node->inputs[0]->is(kTuple))
      return node->inputs[0]->inputs[node->attrs.get<int64_t>("index")];
    if (node->is(kCall))
      return expand_fully(inline_call(*node->attrs.get<FunctionPtr>("callee"), node->inputs), node->inputs,
                          keep);
    return node->op->expand != nullptr ? expand_fully(expand(node), node->inputs, keep) : node;
  });
}

}  // namespace onefold::graph
