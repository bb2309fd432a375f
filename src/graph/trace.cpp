#include "graph/trace.h"

#include <unordered_map>
#include <unordered_set>

#include "base/error.h"
#include "graph/control.h"
#include "graph/effects.h"
#include "graph/sizes.h"
#include "graph/structure.h"

namespace onefold::graph {
namespace {

struct Traced {
  Value result;
  std::vector<Check> checks;
};

Traced run_with_effects(const Body& body) {
  const EffectLog log;
  Value result = body();
  if (result == nullptr) throw InvalidModel("the body gives no value");
  return {after(log.effects(), std::move(result)), log.checks()};
}

// The values from outside that one or more bodies use.
class Captures {
 public:
  explicit Captures(Values own_params = {}) : own_params_(std::move(own_params)) {}

  Traced trace(const Body& body) {
    const uint64_t start = Node::next_serial();
    Traced traced = run_with_effects(body);
    std::unordered_set<Value> seen(own_params_.begin(), own_params_.end());
    for (Values pending{traced.result}; !pending.empty();) {
      const Value node = std::move(pending.back());
      pending.pop_back();
      if (!seen.insert(node).second) continue;
      // A constant is worth more inside, where a kernel can pack it.
      const bool is_leaf = node->inputs.empty() && !has_effect(*node);
      if (node->is(kParameter) || (node->serial < start && !is_leaf)) {
        if (known_.insert(node).second) values_.push_back(node);
      } else {
        pending.insert(pending.end(), node->inputs.rbegin(), node->inputs.rend());
      }
    }
    return traced;
  }

  // Its parameters are its own, and then one for each capture.
  FunctionPtr close(const Traced& traced) const {
    const Value& result = traced.result;
    Function open{.params = values_, .nodes = {}, .result = result};
    Values captured;
    for (const Value& value : values_) {
      captured.push_back(parameter(value->is(kParameter) ? value->attrs.get<std::string>("name")
                                                         : fmt::format("captured{}", captured.size()),
                                   value->type));
    }
    open.nodes = post_order({result}, values_);
    Value closed = inline_call(open, captured);
    captured.insert(captured.begin(), own_params_.begin(), own_params_.end());
    return make_function(std::move(captured), std::move(closed), {}, traced.checks);
  }

  const Values& values() const { return values_; }

 private:
  Values own_params_;
  Values values_;
  std::unordered_set<Value> known_;
};

}  // namespace

FunctionPtr define(Values params, const Body& body, Attrs attrs) {
  auto [result, checks] = run_with_effects(body);
  return make_function(std::move(params), std::move(result), std::move(attrs), std::move(checks));
}

Value lambda(Values params, const Body& body) {
  Captures captures(std::move(params));
  const Traced result = captures.trace(body);
  return closure(captures.close(result), captures.values());
}

Value if_then_else(Value condition, const Body& then_body, const Body& else_body) {
  Captures captures;
  const Traced then_result = captures.trace(then_body);
  const Traced else_result = captures.trace(else_body);
  return branch(std::move(condition), captures.close(then_result), captures.close(else_result),
                captures.values());
}

Value while_loop(Value condition, Values initial, const std::function<Values(const Values&)>& step,
                 std::vector<Type> types) {
  if (types.empty()) types = types_of(initial);
  if (types.size() != initial.size())
    throw InvalidModel("there are {} types for {} carried values", types.size(), initial.size());
  Values carried;
  sym::Exprs changing;
  for (const Type& type : types)
    carried.push_back(parameter(fmt::format("carried{}", carried.size()), with_fresh_sizes(type, changing)));
  Captures captures(carried);
  const Traced result = captures.trace([&] {
    const Values next = step(carried);
    if (next.size() != carried.size() + 1)
      throw InvalidModel("the body gives {} values, not a condition and {}", next.size(), carried.size());
    for (size_t i = 0; i < carried.size(); ++i) {
      if (!compatible(next[i + 1]->type, types[i]))
        throw InvalidModel("carried value {} is {}, but the body gives {}", i, types[i].str(),
                           next[i + 1]->type.str());
    }
    return tuple(next);
  });
  initial.insert(initial.end(), captures.values().begin(), captures.values().end());
  return repeat(std::move(condition), captures.close(result), std::move(initial));
}

}  // namespace onefold::graph
