// Short ways to build modules with control flow, and seeded random ones.
#pragma once

#include "graph/control.h"
#include "graph/effects.h"
#include "graph/sizes.h"
#include "graph/trace.h"
#include "ops/host.h"
#include "ops/rules.h"
#include "support/graphs.h"

namespace onefold::test {

using graph::Module;
using graph::Type;

inline const Type kInteger = Type::tensor(DType::kI64, {});

inline Value integer(int64_t value) {
  return graph::constant(Tensor::scalar(Number::from_int(DType::kI64, value)));
}

inline Value less(const Value& a, const Value& b) { return ops::apply(scalar::Op::kLess, {a, b}); }

inline Value plus(const Value& a, int64_t b) { return ops::add(a, integer(b)); }

inline Module main_of(Values params, const graph::Body& body) {
  return {.functions = {{"main", graph::define(std::move(params), body)}}};
}

// Runs `step` on a counter and a value, `count` times.
inline Value times(const Value& count, const Value& initial,
                   const std::function<Value(const Value&, const Value&)>& step,
                   const std::optional<Type>& type = {}) {
  const auto body = [&](const Values& carried) {
    const Value next = plus(carried[0], 1);
    return Values{less(next, count), next, step(carried[0], carried[1])};
  };
  return graph::project(graph::while_loop(less(integer(0), count), {integer(0), initial}, body,
                                          {kInteger, type.value_or(initial->type)}),
                        1);
}

// name(n, x) is x if n < 1, and else next(n - 1, step(x)).
inline FunctionPtr countdown(const std::string& next, const Type& type,
                             const std::function<Value(const Value&)>& step) {
  const Value n = graph::parameter("n", kInteger);
  const Value x = graph::parameter("x", type);
  return graph::define({n, x}, [&] {
    const Value callee = graph::global(next, Type::function({kInteger, type}, type));
    return graph::if_then_else(
        less(n, integer(1)), [&] { return x; },
        [&] { return graph::call_value(callee, {plus(n, -1), step(x)}); });
  });
}

// main(n, x: float32[size]). All its vectors have that size, and all its runs end.
class RandomProgram {
 public:
  explicit RandomProgram(unsigned seed) : random_(seed) {}

  Module build() {
    const Value n = graph::parameter("n", kInteger);
    const Value x = input({below(2) == 0 ? sym::symbol("size") : sym::Expr(3)});
    const Type any_vector = Type::tensor(DType::kF32, {sym::symbol(below(2) == 0 ? "size" : "length")});
    Module module = main_of({n, x}, [&] {
      Scope scope{{n}, {x}, {}, {}};
      const Value y = graph::parameter("y", x->type);
      scope.functions.push_back(graph::lambda({y}, [&] { return ops::relu(y); }));
      scope.references.push_back(graph::ref(x));
      declared_ = graph::global("ping", Type::function({kInteger, any_vector}, any_vector));
      const Value result = block(scope, 0);
      return graph::tuple({result, graph::ref_read(scope.references[0])});
    });
    module.functions["ping"] = countdown("pong", any_vector, [](const Value& y) { return ops::sigmoid(y); });
    module.functions["pong"] = countdown("ping", any_vector, [](const Value& y) { return ops::add(y, y); });
    return module;
  }

 private:
  struct Scope {
    Values integers;
    Values vectors;
    Values references;
    Values functions;  // From a vector to a vector.
  };

  int64_t below(int64_t limit) { return static_cast<int64_t>(random_() % limit); }
  Value pick(const Values& values) {
    return below(2) == 0 ? values.back() : values[below(std::ssize(values))];
  }
  Value count(const Scope& scope) { return below(2) == 0 ? integer(below(4)) : pick(scope.integers); }

  Value block(Scope scope, int depth, const Value& argument = nullptr) {
    if (argument != nullptr) scope.vectors.push_back(argument);
    for (int64_t left = depth == 0 ? 8 : 1 + below(3); left > 0; --left) {
      if (const Value made = statement(scope, depth)) scope.vectors.push_back(made);
    }
    return scope.vectors.back();
  }

  Value statement(Scope& scope, int depth) {
    const Value a = pick(scope.vectors);
    const Value b = pick(scope.vectors);
    const Value n = count(scope);
    const Value reference = pick(scope.references);
    const auto inner = [&] { return block(scope, depth + 1); };
    switch (below(depth < 2 ? 13 : 9)) {
      case 0:
        return ops::sigmoid(ops::add(a, b));
      case 1:
        return ops::multiply(ops::add(a, number(0.5)), ops::sigmoid(b));
      case 2:
        return ops::add(ops::sigmoid(a), graph::ref_read(reference));
      case 3:
        graph::ref_write(reference, ops::sigmoid(a));
        return nullptr;
      case 4:
        scope.references.push_back(graph::ref(a));
        return nullptr;
      case 5:
        return graph::call_value(pick(scope.functions), {a});
      case 6:
        return graph::call_value(declared_, {n, a});
      case 7:
        return graph::project(graph::tuple({a, reference, b}), 2 * below(2));
      case 8: {
        const Value found = ops::nonzero(less(number(0.6), b));
        return ops::add(a, ops::sigmoid(ops::size_value(DType::kF32, found->shape()[1])));
      }
      case 9:
        return graph::if_then_else(less(n, integer(2)), inner, inner);
      case 10:
        return times(n, a, [&](const Value& counter, const Value& carried) {
          Scope body = scope;
          body.integers.push_back(counter);
          return block(body, depth + 1, carried);
        });
      case 11: {
        const Value param = graph::parameter("y", a->type);
        scope.functions.push_back(graph::lambda({param}, [&] { return block(scope, depth + 1, param); }));
        return graph::call_value(scope.functions.back(), {b});
      }
      default: {
        const auto any_function = [&] { return pick(scope.functions); };
        scope.functions.push_back(graph::if_then_else(less(n, integer(2)), any_function, any_function));
        return nullptr;
      }
    }
  }

  std::mt19937 random_;
  Value declared_;
};

// For main(n, x) with a vector x.
inline std::vector<Tensor> count_and_vector(int64_t n, int64_t size = 3) {
  std::mt19937 random(n);
  return {*graph::constant_value(integer(n)), random_tensor(DType::kF32, {size}, random)};
}

inline void expect_agreement(const std::vector<Tensor>& found, const std::vector<Tensor>& wanted,
                             double tolerance = 1e-5) {
  ASSERT_EQ(found.size(), wanted.size());
  for (size_t i = 0; i < wanted.size(); ++i)
    EXPECT_TRUE(agree(found[i], wanted[i], tolerance)) << "output " << i;
}

}  // namespace onefold::test
