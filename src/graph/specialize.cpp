#include "graph/specialize.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "base/error.h"
#include "graph/control.h"
#include "graph/sizes.h"
#include "graph/structure.h"

namespace onefold::graph {
namespace {

bool has_index_map(const Attrs& attrs) {
  bool found = false;
  for (const auto& [key, value] : attrs.entries()) {
    const auto* list = std::get_if<sym::Exprs>(&value);
    if (list == nullptr) continue;
    for (const sym::Expr& e : *list)
      sym::for_each_variable(
          e, [&](const sym::AtomPtr& atom) { found |= atom->kind == sym::Atom::Kind::kIndex; });
  }
  return found;
}

// Whether a nested function's own symbols are replaced too.
enum class Reach : uint8_t { kFreeSymbols, kEverywhere };

Value replace_sizes(const Value& node, Values inputs, const sym::Bindings& sizes, Reach reach);

FunctionPtr replace_sizes(const FunctionPtr& function, const sym::Bindings& sizes,
                          Reach reach = Reach::kFreeSymbols) {
  std::unordered_map<Value, Value> renamed;
  bool changed = false;
  Values params;
  for (const Value& param : function->params) {
    const Type type = substitute(param->type, sizes);
    params.push_back(type == param->type ? param : parameter(param->attrs.get<std::string>("name"), type));
    changed |= params.back() != param;
    renamed[param] = params.back();
  }
  for (const Value& node : function->nodes) {
    Values inputs;
    for (const Value& input : node->inputs) inputs.push_back(renamed.at(input));
    changed |= (renamed[node] = replace_sizes(node, std::move(inputs), sizes, reach)) != node;
  }
  std::vector<Check> checks = function->checks;
  for (Check& check : checks) {
    const sym::Expr old = std::exchange(check.nonnegative, sym::substitute(check.nonnegative, sizes));
    changed |= old != check.nonnegative;
  }
  return changed ? make_function(std::move(params), renamed.at(function->result), function->attrs,
                                 std::move(checks))
                 : function;
}

sym::Exprs own_sizes(const Function& function) {
  sym::Exprs own = entry_sizes(types_of(function.params));
  for (const Value& node : function.nodes) std::ranges::copy(bound_sizes(*node), std::back_inserter(own));
  return own;
}

// What the function binds hides the symbols of the same names outside it.
FunctionPtr replace_outer_sizes(const FunctionPtr& function, sym::Bindings sizes) {
  const sym::Exprs own = own_sizes(*function);
  std::erase_if(sizes, [&](const auto& binding) { return std::ranges::count(own, binding.first) > 0; });
  for (const auto& [symbol, value] : sizes) {
    const auto is_hidden = [&value](const sym::Expr& inner) { return sym::depends_on(value, inner); };
    if (std::ranges::any_of(own, is_hidden) && replace_sizes(function, {{symbol, value}}) != function)
      throw Unsupported("a nested function gives {} another meaning", value.str());
  }
  return sizes.empty() ? function : replace_sizes(function, sizes);
}

Value replace_sizes(const Value& node, Values inputs, const sym::Bindings& sizes, Reach reach) {
  std::optional<Attrs> changed;
  for (const auto& [key, value] : node->attrs.entries()) {
    const auto set = [&, &key = key](const auto& old, const auto& next) {
      if (next != old) changed = changed.value_or(node->attrs).with(key, next);
    };
    if (const auto* list = std::get_if<sym::Exprs>(&value)) {
      set(*list, sym::substitute(*list, sizes));
    } else if (const auto* type = std::get_if<Type>(&value); type != nullptr && !node->is(kGlobal)) {
      set(*type, substitute(*type, sizes));
    } else if (const auto* function = std::get_if<FunctionPtr>(&value);
               function != nullptr && (node->is(kCall) || has_bodies(*node))) {
      set(*function, node->is(kCall) || reach == Reach::kEverywhere ? replace_sizes(*function, sizes, reach)
                                                                    : replace_outer_sizes(*function, sizes));
    }
  }
  if (has_index_map(node->attrs) && (changed || types_of(inputs) != types_of(node->inputs)))
    throw Unsupported("{} has an index map over other sizes", describe(*node));
  return changed ? remake(node, std::move(inputs), std::move(*changed))
                 : with_inputs(node, std::move(inputs));
}

void number_fresh_sizes(const Function& function, sym::Bindings& numbers) {
  for (const sym::Expr& size : own_sizes(function)) {
    if (is_fresh_size(size) && sym::substitute(size, numbers) == size)
      numbers.emplace_back(size, sym::symbol(fmt::format("#{}", numbers.size())));
  }
  for (const Value& node : function.nodes) {
    if (!has_bodies(*node) && !node->is(kCall)) continue;  // A loop function's symbols are all its own.
    for (const FunctionPtr& inner : functions_in(*node)) number_fresh_sizes(*inner, numbers);
  }
}

// How many of the node's last inputs are captures, which go to its functions' last parameters.
size_t capture_count(const Node& node) {
  if (node.is(kClosure)) return node.inputs.size();
  if (node.is(kIf)) return node.inputs.size() - 1;
  return node.is(kLoop) ? node.inputs.size() - 1 - node.type.fields.size() : 0;
}

}  // namespace

Value with_sizes(const Value& node, Values inputs, const sym::Bindings& sizes) {
  return sizes.empty() ? with_inputs(node, std::move(inputs))
                       : replace_sizes(node, std::move(inputs), sizes, Reach::kFreeSymbols);
}

FunctionPtr with_numbered_sizes(const Function& function) {
  sym::Bindings numbers;
  number_fresh_sizes(function, numbers);
  if (numbers.empty()) return nullptr;
  try {
    return replace_sizes(std::make_shared<Function>(function), numbers, Reach::kEverywhere);
  } catch (const Unsupported&) {
    return nullptr;
  }
}

Value without_captures(const Value& node, const std::function<bool(const Value&, bool)>& drop) {
  const size_t count = capture_count(*node);
  if (count == 0) return node;
  const std::vector<FunctionPtr> functions = functions_in(*node);
  std::unordered_set<Value> used;
  for (const FunctionPtr& function : functions) {
    used.insert(function->result);
    for (const Value& inner : function->nodes) used.insert(inner->inputs.begin(), inner->inputs.end());
  }
  const auto capture = [&](const Values& list, size_t i) -> const Value& {
    return list[list.size() - count + i];
  };
  Values inputs(node->inputs.begin(), node->inputs.end() - static_cast<ptrdiff_t>(count));
  std::vector<bool> dropped;
  for (size_t i = 0; i < count; ++i) {
    const Value& input = capture(node->inputs, i);
    // A parameter of another type than its argument gives a size a new name, and has to stay.
    const auto same_type = [&](const FunctionPtr& function) {
      return capture(function->params, i)->type == input->type;
    };
    const auto uses = [&](const FunctionPtr& function) {
      return used.contains(capture(function->params, i));
    };
    dropped.push_back(std::ranges::all_of(functions, same_type) &&
                      drop(input, std::ranges::any_of(functions, uses)));
    if (!dropped.back()) inputs.push_back(input);
  }
  if (inputs.size() == node->inputs.size()) return node;

  Attrs attrs = node->attrs;
  for (const auto& [key, value] : node->attrs.entries()) {
    if (!std::holds_alternative<FunctionPtr>(value)) continue;
    const Function& function = *std::get<FunctionPtr>(value);
    Values params(function.params.begin(), function.params.end() - static_cast<ptrdiff_t>(count));
    Values arguments = params;
    for (size_t i = 0; i < count; ++i) {
      arguments.push_back(capture(dropped[i] ? node->inputs : function.params, i));
      if (!dropped[i]) params.push_back(arguments.back());
    }
    attrs = attrs.with(key, make_function(std::move(params), inline_call(function, arguments), function.attrs,
                                          function.checks));
  }
  return remake(node, std::move(inputs), std::move(attrs));
}

}  // namespace onefold::graph
