// PartialEvaluate. It walks a function in the order in which it would run, does what it can at once, and
// keeps the rest. Each inlined call is paid for from a budget that goes by the module's size, so the pass
// always ends.
#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "base/error.h"
#include "graph/analysis.h"
#include "graph/control.h"
#include "graph/effects.h"
#include "graph/sizes.h"
#include "graph/specialize.h"
#include "graph/structure.h"
#include "ops/fold.h"
#include "ops/host.h"
#include "passes/standard.h"

namespace onefold::passes {
namespace {

using graph::Function;
using graph::FunctionPtr;
using graph::Type;
using graph::Value;
using graph::Values;

// In nodes. Compiling takes longer with each one, so a module may grow only this much.
constexpr int64_t kBaseBudget = 4096;
constexpr int64_t kBudgetPerNode = 4;
// Bounds our own recursion.
constexpr int kDeepestInlining = 128;

int64_t node_count(const Function& function) {
  int64_t count = 1;
  graph::for_each_node(function, [&](const Value&) { ++count; });
  return count;
}

// Where they have the same tensors, one value can stand for the other with no check at run time.
bool same_sizes(const Type& a, const Type& b) {
  return a.shape == b.shape && (!a.is_tuple() || std::ranges::equal(a.fields, b.fields, same_sizes));
}

bool is_single_constant(const Value& node) { return graph::single_value(node).has_value(); }

// Null if the attempt meets what cannot be inlined, or a fault, which the run will report if it gets there.
template <typename Attempt>
auto or_null(const Attempt& attempt) -> decltype(attempt()) {
  try {
    return attempt();
  } catch (const Unsupported&) {
    return nullptr;
  } catch (const InvalidModel&) {
    return nullptr;
  }
}

// Drops the references that are only ever written.
FunctionPtr drop_unread_references(const FunctionPtr& function) {
  if (!function->result->is(graph::kAfter)) return function;
  const Values& listed = function->result->inputs;
  // Backwards, so that what only a dropped write needs is not needed either.
  std::unordered_set<Value> needed{listed.back()};
  const auto walk = [&] {
    for (auto node = function->nodes.rbegin() + 1; node != function->nodes.rend(); ++node) {
      const bool is_local_write = (*node)->is(graph::kRefWrite) && (*node)->inputs[0]->is(graph::kRef);
      const bool matters = is_local_write ? needed.contains((*node)->inputs[0])
                                          : graph::has_effect(**node) && !(*node)->is(graph::kRef);
      if (matters) needed.insert(*node);
      if (needed.contains(*node)) needed.insert((*node)->inputs.begin(), (*node)->inputs.end());
    }
  };
  // A write also matters if its reference escaped before it, which a walk finds only afterwards.
  constexpr int kMostWalks = 8;
  for (int round = 0; round < kMostWalks; ++round) {
    const size_t before = needed.size();
    walk();
    if (needed.size() != before) continue;
    Values kept(listed.begin(), listed.end() - 1);
    if (std::erase_if(kept, [&](const Value& effect) { return !needed.contains(effect); }) == 0) break;
    return graph::make_function(function->params, graph::after(std::move(kept), listed.back()),
                                function->attrs, function->checks);
  }
  return function;
}

// What all the functions of a module share.
struct Whole {
  const graph::Module& module;
  std::set<std::string> recursive;
  int64_t budget = kBaseBudget;
};

// The evaluation of one function. It gives up on a call by throwing Unsupported.
class Evaluation {
 public:
  explicit Evaluation(Whole& whole) : whole_(whole) {}

  FunctionPtr run(const FunctionPtr& function) {
    const Value result = walk(*function, function->params, {});
    return drop_unread_references(
        graph::make_function(function->params, graph::after(effects_, result), function->attrs, checks_));
  }

 private:
  using Contents = std::unordered_map<Value, Value>;

  Value walk(const Function& function, const Values& arguments, sym::Bindings sizes) {
    std::unordered_map<Value, Value> values;
    for (size_t i = 0; i < arguments.size(); ++i) values[function.params[i]] = arguments[i];
    for (const Value& old : function.nodes) {
      Values inputs;
      for (const Value& input : old->inputs) inputs.push_back(values.at(input));
      if (old->is(graph::kAfter)) {
        values[old] = inputs.back();
        continue;
      }
      // Each inlined copy has effects, and sizes, of its own.
      for (const sym::Expr& size : graph::bound_sizes(*old))
        sizes.emplace_back(size, depth_ > 0 ? graph::fresh_size() : size);
      Value node = graph::with_sizes(old, std::move(inputs), sizes);
      if (depth_ > 0 && node == old && graph::has_effect(*node))
        node = graph::remake(node, node->inputs, node->attrs);
      const Value& result = values[old] = visit(node);
      sizes.resize(sizes.size() - graph::bound_sizes(*old).size());
      for (const auto& [symbol, value] : graph::bind_sizes({old->type}, {result->type})) {
        if (symbol != value && std::ranges::count(graph::bound_sizes(*old), symbol) > 0)
          sizes.emplace_back(symbol, value);
      }
    }
    for (const graph::Check& check : function.checks) {
      const sym::Expr condition = sym::substitute(check.nonnegative, sizes);
      if (!sym::prove_nonnegative(condition)) checks_.push_back({condition, check.message});
    }
    return values.at(function.result);
  }

  Value visit(const Value& node) {
    const graph::OriginScope origin(node->origin);
    if (Value known = evaluate(node)) return known;
    if (unrolling_) require_no_recursion(node);
    const bool is_known_write = node->is(graph::kRefWrite) && node->inputs[0]->is(graph::kRef);
    for (size_t i = is_known_write || node->is(graph::kRefRead) ? 1 : 0; i < node->inputs.size(); ++i) {
      if (node->inputs[i]->is(graph::kRef)) exposed_.insert(hidden_.extract(node->inputs[i]));
    }
    if (node->is(graph::kRef)) {
      hidden_[node] = node->inputs[0];
    } else if (is_known_write) {
      (hidden_.contains(node->inputs[0]) ? hidden_ : exposed_)[node->inputs[0]] = node->inputs[1];
    } else if (graph::has_effect(*node) && !node->is(graph::kRefRead)) {
      exposed_ = Contents();
    }
    if (graph::has_effect(*node)) effects_.push_back(node);
    return node;
  }

  // Null if the node has to stay.
  Value evaluate(const Value& node) {
    if (node->inputs.empty()) return nullptr;
    const Value& first = node->inputs[0];
    if (node->is(graph::kProject) && first->is(graph::kTuple))
      return first->inputs[node->attrs.get<int64_t>("index")];
    if (node->is(graph::kRefRead)) return read(node);
    if (node->is(graph::kApply)) return call(node);
    if (node->is(graph::kIf) && is_single_constant(first)) {
      const char* arm = graph::constant_value(first)->at(0).as_int() != 0 ? "then" : "else";
      return try_inline(node, *node->attrs.get<FunctionPtr>(arm),
                        {node->inputs.begin() + 1, node->inputs.end()});
    }
    if (node->is(graph::kLoop) && is_single_constant(first) &&
        graph::constant_value(first)->at(0).as_int() == 0)
      return fitting(node, graph::tuple({node->inputs.begin() + 1,
                                         node->inputs.begin() + 1 + std::ssize(node->type.fields)}));
    // Enough arithmetic for counters and conditions. The rest is FoldConstant's.
    if (node->op->kind <= graph::OpKind::kBroadcast && sym::product(node->shape()) == 1 &&
        node->type.is_tensor() && std::ranges::all_of(node->inputs, is_single_constant))
      return graph::constant(ops::fold(node));
    return nullptr;
  }

  // `value`, if it can take the node's place.
  static Value fitting(const Value& node, const Value& value) {
    sym::Bindings sizes = graph::bind_sizes({node->type}, {value->type});
    std::erase_if(sizes, [&](const auto& binding) {
      return std::ranges::count(graph::bound_sizes(*node), binding.first) == 0;
    });
    return same_sizes(graph::substitute(node->type, sizes), value->type) ? value : nullptr;
  }

  Value read(const Value& node) const {
    for (const Contents* contents : {&hidden_, &exposed_}) {
      if (const auto found = contents->find(node->inputs[0]); found != contents->end())
        return fitting(node, found->second);
    }
    return nullptr;
  }

  Value call(const Value& node) {
    const Value& callee = node->inputs[0];
    if (!callee->is(graph::kClosure) && !callee->is(graph::kGlobal)) return nullptr;
    const Function& function = callee->is(graph::kClosure)
                                   ? *callee->attrs.get<FunctionPtr>("function")
                                   : whole_.module.function(callee->attrs.get<std::string>("name"));
    if (!function.attrs.entries().empty() || whole_.budget <= 0) return nullptr;
    whole_.budget -= node_count(function) + std::ssize(hidden_) + std::ssize(exposed_);
    Values arguments(node->inputs.begin() + 1, node->inputs.end());
    arguments.insert(arguments.end(), callee->inputs.begin(), callee->inputs.end());
    return try_inline(node, function, arguments, is_recursive(callee));
  }

  bool is_recursive(const Value& node) const {
    return node->is(graph::kGlobal) && whole_.recursive.contains(node->attrs.get<std::string>("name"));
  }

  // A recursion is unrolled to its end, or not at all.
  void require_no_recursion(const Value& node) const {
    bool found = std::ranges::any_of(node->inputs, [&](const Value& input) { return is_recursive(input); });
    for (const FunctionPtr& inner : graph::functions_in(*node))
      graph::for_each_node(*inner, [&](const Value& part) { found |= is_recursive(part); });
    if (found && !node->is(graph::kClosure)) throw Unsupported("the recursion does not end here");
  }

  Value try_inline(const Value& node, const Function& function, const Values& arguments,
                   bool recurses = false) {
    const std::vector<Type> params = graph::types_of(function.params);
    sym::Bindings sizes = graph::bind_sizes(params, graph::types_of(arguments));
    std::erase_if(sizes, [](const auto& binding) { return binding.first == binding.second; });
    const auto fits = [&](const Type& param, const Value& argument) {
      const Type wanted = graph::substitute(param, sizes);
      return compatible(wanted, argument->type) && same_sizes(wanted, argument->type);
    };
    if (depth_ == kDeepestInlining || !std::ranges::equal(params, arguments, fits)) return nullptr;

    auto saved = std::tuple(hidden_, exposed_);
    const auto [effect_count, check_count, depth, was_unrolling] =
        std::tuple(effects_.size(), checks_.size(), depth_, unrolling_);
    ++depth_;
    unrolling_ |= recurses;
    Value result = or_null([&] { return fitting(node, walk(function, arguments, sizes)); });
    std::tie(depth_, unrolling_) = std::tuple(depth, was_unrolling);
    if (result != nullptr) return result;
    std::tie(hidden_, exposed_) = std::move(saved);
    effects_.resize(effect_count);
    checks_.resize(check_count);
    return nullptr;
  }

  Whole& whole_;
  Values effects_;
  std::vector<graph::Check> checks_;
  // What references hold now. Only we can reach a hidden one; an exposed one may change in any call that
  // stays.
  Contents hidden_;
  Contents exposed_;
  int depth_ = 0;
  bool unrolling_ = false;
};

FunctionPtr evaluate_function(const FunctionPtr& function, Whole& whole, int nesting) {
  const auto offers_something = [](const Value& node) {
    return ops::runs_on_host(*node) || (node->is(graph::kProject) && node->inputs[0]->is(graph::kTuple));
  };
  if (nesting > kDeepestInlining || std::ranges::none_of(function->nodes, offers_something)) return function;
  const FunctionPtr result = or_null([&] {
    return graph::transform(Evaluation(whole).run(function), [&](const Value&, const Value& node) {
      if (!graph::has_bodies(*node)) return node;
      // Inside, a constant can be packed for its kernel, and a function can be inlined.
      const Value lean = graph::without_captures(node, [](const Value& input, bool) {
        return input->is(graph::kConstant) || input->is(graph::kGlobal);
      });
      return graph::with_functions(
          lean, [&](const FunctionPtr& inner) { return evaluate_function(inner, whole, nesting + 1); });
    });
  });
  return result != nullptr ? result : function;
}

graph::Module evaluate_module(const graph::Module& module, const Context& /*context*/) {
  Whole whole{module, graph::recursive_functions(module)};
  for (const auto& [name, function] : module.functions)
    whole.budget += kBudgetPerNode * node_count(*function);
  graph::Module result = module;
  // The budget goes to "main" first.
  if (module.functions.contains("main"))
    result.functions["main"] = evaluate_function(module.main(), whole, 0);
  for (auto& [name, function] : result.functions) {
    if (name != "main") function = evaluate_function(function, whole, 0);
  }
  return result;
}

}  // namespace

Pass partial_evaluate() { return {.name = "PartialEvaluate", .level = 1, .run = evaluate_module}; }

}  // namespace onefold::passes
