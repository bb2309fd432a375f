// InferType, Normalize, PartialEvaluate, DeadCodeElimination and PlanMemory, and fusion around control flow.
#include <gmock/gmock.h>

#include "base/error.h"
#include "graph/analysis.h"
#include "graph/equal.h"
#include "ops/annotation.h"
#include "passes/standard.h"
#include "support/programs.h"

namespace onefold::test {
namespace {

using graph::call_value;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

class ControlPasses : public ::testing::Test {
 protected:
  void expect_becomes(const passes::Pass& pass, const graph::Body& before, const graph::Body& after) const {
    Module module = main_of({n, x}, before);
    module.functions.insert(library.begin(), library.end());
    const Module result = pass(module);
    graph::verify(result);
    EXPECT_TRUE(structural_equal(*result.main(), *graph::define({n, x}, after))) << graph::to_string(result);
  }

  Value unknown_branch(const graph::Body& body) const {
    return graph::if_then_else(less(n, integer(1)), body, [&] { return x; });
  }

  const Value n = graph::parameter("n", kInteger);
  const Value x = input({3});
  const Type any_vector = Type::tensor(DType::kF32, {sym::symbol("size")});
  const Value repeat = graph::global("repeat", Type::function({kInteger, any_vector}, any_vector));
  std::map<std::string, FunctionPtr> library{
      {"repeat", countdown("repeat", any_vector, [](const Value& y) { return ops::sigmoid(y); })}};
};

TEST_F(ControlPasses, InferTypeRefusesAWrongDeclarationAndAFreeVariable) {
  Module module = main_of({n, x}, [&] { return call_value(repeat, {n, x}); });
  module.functions["repeat"] = graph::make_function({x}, x);
  EXPECT_THAT([&] { passes::infer_type()(module); },
              ThrowsMessage<InvalidModel>(HasSubstr("'repeat' is declared as")));
  module.functions["repeat"] = library["repeat"];
  EXPECT_TRUE(structural_equal(passes::infer_type()(module), module));

  const Module open = main_of({n}, [&] { return ops::relu(x); });
  EXPECT_THAT(graph::free_variables(*open.main()), ElementsAre(x));
  EXPECT_THAT([&] { passes::infer_type()(open); },
              ThrowsMessage<InvalidModel>(HasSubstr("'x' is a free variable")));
}

TEST_F(ControlPasses, NormalizeInlinesPlainCallsAndKeepsTheirEffectsApart) {
  const auto counted = [](const Value& y) {
    const Value cell = graph::ref(number(1));
    graph::ref_write(cell, ops::add(graph::ref_read(cell), number(1)));
    return ops::add(y, graph::ref_read(cell));
  };
  const FunctionPtr callee = graph::define({x}, [&] { return graph::tuple({counted(x)}); });
  const auto call = [&](const Value& y) { return graph::project(graph::call(callee, {y}), 0); };
  expect_becomes(
      passes::normalize(), [&] { return graph::tuple({call(x), call(x)}); },
      [&] { return graph::tuple({counted(x), counted(x)}); });

  const FunctionPtr composite = graph::make_function({x}, ops::relu(x), {{"composite", "mine"}});
  const auto kept = [&] { return graph::call(composite, {x}); };
  expect_becomes(passes::normalize(), kept, kept);
}

TEST_F(ControlPasses, PartialEvaluateSeesThroughClosuresTuplesAndReferences) {
  const auto before = [&] {
    const Value cell = graph::ref(x);
    const Value bump =
        graph::lambda({}, [&] { return graph::ref_write(cell, ops::relu(graph::ref_read(cell))); });
    const Value chosen = graph::project(graph::tuple({n, bump}), 1);
    call_value(chosen, {});
    graph::if_then_else(
        less(integer(1), integer(2)), [&] { return call_value(chosen, {}); },
        [] { return graph::tuple({}); });
    return graph::ref_read(cell);
  };
  expect_becomes(passes::partial_evaluate(), before, [&] { return ops::relu(ops::relu(x)); });
}

TEST_F(ControlPasses, PartialEvaluateUnrollsARecursionToItsEndOrNotAtAll) {
  expect_becomes(
      passes::partial_evaluate(), [&] { return call_value(repeat, {integer(2), x}); },
      [&] { return ops::sigmoid(ops::sigmoid(x)); });
  for (const Value& count : {n, integer(1'000'000)}) {
    const auto kept = [&] { return call_value(repeat, {count, x}); };
    expect_becomes(passes::partial_evaluate(), kept, kept);
  }
}

TEST_F(ControlPasses, PartialEvaluateForgetsAReferenceThatUnknownCodeCanWrite) {
  const auto kept = [&] {
    const Value cell = graph::ref(x);
    unknown_branch([&] {
      graph::ref_write(cell, ops::relu(x));
      return x;
    });
    return graph::ref_read(cell);
  };
  expect_becomes(passes::partial_evaluate(), kept, kept);
}

TEST_F(ControlPasses, PartialEvaluateEndsOnAKnotAndOnExponentialCalls) {
  const Module knot = main_of({x}, [&] {
    const Value cell = graph::ref(graph::lambda({}, [&] { return x; }));
    const auto again = [&] { return call_value(graph::ref_read(cell), {}); };
    graph::ref_write(cell, graph::lambda({}, [&] { return ops::add(again(), again()); }));
    return again();
  });
  graph::verify(passes::partial_evaluate()(knot));

  Module tower{.functions = {{"f0", graph::make_function({x}, ops::relu(x))}}};
  constexpr int kLevels = 60;
  for (int level = 1; level <= kLevels; ++level) {
    const Value inner = graph::global("f" + std::to_string(level - 1), Type::function({x->type}, x->type));
    tower.functions[level == kLevels ? "main" : "f" + std::to_string(level)] =
        graph::make_function({x}, call_value(inner, {call_value(inner, {x})}));
  }
  EXPECT_LT(passes::partial_evaluate()(tower).main()->nodes.size(), 10'000);
}

TEST_F(ControlPasses, DeadCodeEliminationDropsCapturesAndFunctionsButNoEffect) {
  const Value unused = graph::parameter("unused", x->type);
  const FunctionPtr relu = graph::make_function({x, unused}, ops::relu(x));
  const FunctionPtr same = graph::make_function({x, unused}, x);
  const auto with_write = [&](const graph::Body& rest) {
    return [&, rest] {
      graph::ref_write(graph::ref(n), n);
      return rest();
    };
  };
  const graph::Body before = with_write(
      [&] { return graph::branch(less(n, integer(1)), relu, same, {x, call_value(repeat, {n, x})}); });
  expect_becomes(passes::dead_code_elimination(), before,
                 with_write([&] { return unknown_branch([&] { return ops::relu(x); }); }));

  Module module = main_of({n, x}, before);
  module.functions["repeat"] = library["repeat"];
  module.functions["exported"] = graph::make_function({x}, x, {{"symbol", "exported"}});
  const Module result = passes::dead_code_elimination()(module);
  EXPECT_FALSE(result.functions.contains("repeat"));
  EXPECT_TRUE(result.functions.contains("exported"));
}

TEST_F(ControlPasses, EqualEffectsAreNotMerged) {
  const auto kept = [&] {
    const Value cell = graph::ref(x);
    const Value other = graph::ref(x);
    const Value old = graph::ref_read(cell);
    graph::ref_write(cell, ops::relu(old));
    return graph::tuple({graph::ref_read(cell), old, graph::ref_read(other)});
  };
  expect_becomes(passes::eliminate_common_subexpr(), kept, kept);
}

TEST_F(ControlPasses, PlanMemorySharesStorageWithinADevice) {
  const auto plan_of = [&](const std::string& third_device) {
    const Module planned = passes::plan_memory()(main_of(
        {x}, [&] { return ops::relu(ops::on_device(ops::relu(ops::relu(ops::relu(x))), third_device)); }));
    EXPECT_TRUE(structural_equal(passes::plan_memory()(planned), planned));
    std::vector<std::string> plan;
    for (const Value& node : planned.main()->nodes) {
      if (node->is(ops::kInStorage))
        plan.push_back(node->attrs.get<std::string>("device") + to_string(node->attrs.get<Ints>("storage")));
    }
    plan.push_back(sym::to_string(planned.main()->attrs.get<sym::Exprs>("storage_bytes")));
    return plan;
  };
  EXPECT_THAT(plan_of("cpu"), ElementsAre("cpu[0]", "cpu[1]", "cpu[0]", "cpu[2]", "[64, 64, 12]"));
  EXPECT_THAT(plan_of("gpu"), ElementsAre("cpu[0]", "cpu[1]", "gpu[2]", "cpu[3]", "[64, 64, 64, 12]"));
}

TEST_F(ControlPasses, FusionLeavesBranchesAndClosuresUntouched) {
  const Value m = graph::parameter("m", kInteger);
  const auto program = [&](const Value& condition) {
    const auto gives = [](const Value& value) {
      return [value] { return graph::lambda({}, [&] { return value; }); };
    };
    return call_value(graph::if_then_else(condition, gives(n), gives(m)), {});
  };
  const FunctionPtr group = graph::make_function({m, n}, less(m, n), {{"primitive", int64_t{1}}});
  const Module before = main_of({n, m}, [&] { return program(less(m, n)); });
  const Module fused = passes::fuse_ops()(before, {.opt_level = 2});
  EXPECT_TRUE(structural_equal(fused, main_of({n, m}, [&] { return program(graph::call(group, {m, n})); })));
  EXPECT_TRUE(structural_equal(passes::defuse_ops()(fused), before));
}

TEST_F(ControlPasses, NoGroupCrossesAReference) {
  const Value whole = input({6, 9});
  const Module before = main_of({whole}, [&] {
    const Value parts = ops::split(whole, 0, {2, 2, 2});
    const Value through = graph::ref_read(graph::ref(graph::project(parts, 1)));
    return ops::add(ops::add(graph::project(parts, 0), through), graph::project(parts, 2));
  });
  const Module fused = passes::fuse_ops()(before, {.opt_level = 2});
  EXPECT_EQ(count(*fused.main(), graph::kRef) + count(*fused.main(), graph::kRefRead), 2);
  expect_same_values(before.main(), fused.main());
}

TEST(RandomPrograms, EachPassKeepsValuesAndItsArgument) {
  const std::vector<passes::Pass> list{passes::normalize(),
                                       passes::partial_evaluate(),
                                       passes::dead_code_elimination(),
                                       passes::eliminate_common_subexpr(),
                                       passes::simplify_expr(),
                                       passes::fold_constant(),
                                       passes::fuse_ops(),
                                       passes::plan_memory(),
                                       passes::defuse_ops()};
  for (unsigned seed = 0; seed < 100; ++seed) {
    const Module original = RandomProgram(seed).build();
    const std::string text = graph::to_string(original);
    const std::vector<Tensor> inputs = count_and_vector(seed % 4);
    const std::vector<Tensor> wanted = ops::evaluate(original, inputs);
    Module module = original;
    for (size_t step = 0; step < list.size(); ++step) {
      const passes::Pass& pass = list[(step + seed) % list.size()];
      SCOPED_TRACE(fmt::format("seed {}, {}", seed, pass.name));
      module = pass(module);
      graph::verify(module);
      expect_agreement(ops::evaluate(module, inputs), wanted);
    }
    EXPECT_EQ(graph::to_string(original), text);
  }
}

}  // namespace
}  // namespace onefold::test
