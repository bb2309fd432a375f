// Control flow, compiled and evaluated, against values worked out by hand and against each other.
#include <gmock/gmock.h>

#include "base/error.h"
#include "driver/compile.h"
#include "driver/pipeline.h"
#include "graph/equal.h"
#include "ofir/ofir.h"
#include "ops/registry.h"
#include "runtime/model.h"
#include "runtime/validate.h"
#include "support/programs.h"

namespace onefold::test {
namespace {

using graph::call_value;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;
using Tensors = std::vector<Tensor>;

Tensors data(const Values& constants) {
  Tensors tensors;
  for (const Value& constant : constants) tensors.push_back(*graph::constant_value(constant));
  return tensors;
}

Value floats(const std::vector<double>& values) { return tensor({std::ssize(values)}, values); }

// From a copy of the file's bytes, as a loaded model is.
runtime::Model compiled(const Module& module, int opt_level = 3) {
  return runtime::Model(Bytes::copy_of(driver::compile(module, {.opt_level = opt_level}).view()), 2);
}

struct Case {
  Values inputs;
  Values outputs;
};

void expect_results(const Module& module, const std::vector<Case>& cases) {
  graph::verify(module);
  for (const Case& each : cases)
    expect_agreement(ops::evaluate(module, data(each.inputs)), data(each.outputs));
  for (const int opt_level : {0, 3}) {
    const runtime::Model model = compiled(module, opt_level);
    for (const Case& each : cases) expect_agreement(model.run(data(each.inputs)), data(each.outputs));
  }
}

void expect_refusal(const Module& module, const Values& inputs, const std::string& message) {
  EXPECT_THAT([&] { ops::evaluate(module, data(inputs)); }, ThrowsMessage<InvalidInput>(HasSubstr(message)));
  for (const int opt_level : {0, 3}) {
    EXPECT_THAT([&] { compiled(module, opt_level).run(data(inputs)); },
                ThrowsMessage<InvalidInput>(HasSubstr(message)));
  }
}

class ControlFlow : public ::testing::Test {
 protected:
  Module ping_pong() const {
    const Value ping = graph::global("ping", Type::function({kInteger, x->type}, x->type));
    Module module = main_of({n, x}, [&] { return call_value(ping, {n, x}); });
    module.functions["ping"] =
        countdown("pong", x->type, [](const Value& y) { return ops::add(y, number(1)); });
    module.functions["pong"] =
        countdown("ping", x->type, [](const Value& y) { return ops::multiply(y, number(-1)); });
    return module;
  }

  const Value n = graph::parameter("n", kInteger);
  const Value x = input({sym::symbol("size")});
  const Type any_vector = Type::tensor(DType::kF32, {graph::unknown_size()});
};

TEST_F(ControlFlow, OnlyTheChosenBranchRuns) {
  const Module module = main_of({n, x}, [&] {
    return graph::if_then_else(
        less(n, integer(2)), [&] { return ops::take(x, n, 0); }, [&] { return number(-1); });
  });
  expect_results(module,
                 {{{integer(1), floats({5, 6})}, {number(6)}}, {{integer(9), floats({5, 6})}, {number(-1)}}});
}

TEST_F(ControlFlow, BranchesOfDifferentSizesBindANewOne) {
  const Module module = main_of({n, x}, [&] {
    return ops::add(graph::if_then_else(
                        less(n, integer(1)), [&] { return x; }, [&] { return ops::prim::concat({x, x}, 0); }),
                    number(1));
  });
  expect_results(module, {{{integer(0), floats({1, 2})}, {floats({2, 3})}},
                          {{integer(1), floats({1, 2})}, {floats({2, 3, 2, 3})}}});
}

TEST_F(ControlFlow, BranchesOfDifferentRanksAreRefused) {
  EXPECT_THAT([&] { graph::if_then_else(less(n, n), [&] { return x; }, [&] { return number(1); }); },
              ThrowsMessage<InvalidModel>(HasSubstr("float32[size] and float32[]")));
}

TEST_F(ControlFlow, ACarriedValueMayGrow) {
  const Module module = main_of({n, x}, [&] {
    return times(
        n, x, [&](const Value&, const Value& y) { return ops::prim::concat({ops::add(y, y), x}, 0); },
        any_vector);
  });
  expect_results(module, {{{integer(0), floats({3})}, {floats({3})}},
                          {{integer(2), floats({3, 1})}, {floats({12, 4, 6, 2, 3, 1})}}});
}

TEST_F(ControlFlow, ANestedFunctionSeesTheSizesAroundIt) {
  const Module module = main_of({n, x}, [&] {
    const Value size = graph::lambda({}, [&] { return ops::size_value(DType::kI64, x->shape()[0]); });
    return times(n, integer(0),
                 [&](const Value&, const Value& sum) { return ops::add(sum, call_value(size, {})); });
  });
  expect_results(module, {{{integer(4), floats({0, 0, 0})}, {integer(12)}}});
}

TEST_F(ControlFlow, FunctionsCallEachOther) {
  expect_results(ping_pong(), {{{integer(0), floats({2})}, {floats({2})}},
                               {{integer(3), floats({2, 5})}, {floats({-2, -5})}}});
}

TEST_F(ControlFlow, DeepRecursionRunsAndEndlessRecursionIsAnError) {
  const runtime::Model model = compiled(ping_pong());
  EXPECT_THAT([&] { model.run(data({integer(1'000'000), floats({2})})); },
              ThrowsMessage<InvalidInput>(HasSubstr("nested more than")));
  expect_agreement(model.run(data({integer(40'000), floats({2})})), data({floats({2})}));

  const Value self = graph::global("main", Type::function({kInteger}, kInteger));
  expect_refusal(main_of({n}, [&] { return call_value(self, {n}); }), {integer(1)}, "nested more than");
}

TEST_F(ControlFlow, EachCallMakesReferencesOfItsOwn) {
  const Value make_counter = graph::global("make_counter", Type::function({}, Type::function({}, kInteger)));
  Module module = main_of({n}, [&] {
    const Value first = call_value(make_counter, {});
    const Value second = call_value(make_counter, {});
    times(n, n, [&](const Value&, const Value&) { return call_value(first, {}); });
    return graph::tuple({call_value(first, {}), call_value(second, {})});
  });
  module.functions["make_counter"] = graph::define({}, [] {
    const Value count = graph::ref(integer(0));
    return graph::lambda({}, [&] {
      graph::ref_write(count, plus(graph::ref_read(count), 1));
      return graph::ref_read(count);
    });
  });
  expect_results(module, {{{integer(5)}, {integer(6), integer(1)}}});
}

TEST_F(ControlFlow, ALongChainOfClosuresIsFreedWithoutRecursion) {
  const Module module = main_of({n}, [&] {
    const Value chain = times(n, graph::lambda({}, [&] { return n; }), [](const Value&, const Value& inner) {
      return graph::lambda({}, [&] { return call_value(inner, {}); });
    });
    return graph::if_then_else(
        less(n, integer(10)), [&] { return call_value(chain, {}); }, [] { return integer(0); });
  });
  const runtime::Model model = compiled(module);
  expect_agreement(model.run(data({integer(7)})), data({integer(7)}));
  expect_agreement(model.run(data({integer(300'000)})), data({integer(0)}));
}

TEST_F(ControlFlow, AnArgumentOfTheWrongSizeIsAnError) {
  const Module module = main_of({x}, [&] {
    const Value pair = input({2});
    return call_value(graph::lambda({pair}, [&] { return ops::relu(pair); }), {x});
  });
  expect_results(module, {{{floats({-1, 4})}, {floats({0, 4})}}});
  expect_refusal(module, {floats({1, 2, 3})}, "is float32[3]");
}

TEST_F(ControlFlow, SequencesAndOptionals) {
  const Module module = main_of({n, x}, [&] {
    const Value list = times(n, ops::empty_sequence(x->type), [&](const Value& i, const Value& so_far) {
      return ops::sequence_insert(so_far, ops::multiply(x, ops::cast(i, DType::kF32)), integer(0));
    });
    const Value first = ops::optional(ops::sequence_at(list, integer(0)));
    return graph::tuple({ops::sequence_concat(ops::sequence_erase(list), 1, true), ops::sequence_length(list),
                         ops::optional_value(first)});
  });
  expect_results(module, {{{integer(3), floats({1, 10})},
                           {tensor({2, 2}, {2, 1, 20, 10}), integer(3), floats({2, 20})}}});
  expect_refusal(module, {integer(0), floats({1})}, "outside a sequence of length 0");
}

TEST_F(ControlFlow, OutputsShareNothingAndCanBeLent) {
  const Module module = main_of({n, x}, [&] {
    const Value y =
        graph::if_then_else(less(n, integer(1)), [&] { return x; }, [&] { return floats({7, 8}); });
    return graph::tuple({y, y});
  });
  const runtime::Model model = compiled(module);
  const Tensors inputs = data({integer(0), floats({1, 2})});
  const Tensors outputs = model.run(inputs);
  EXPECT_NE(outputs[0].bytes().data(), inputs[1].bytes().data());
  EXPECT_NE(outputs[0].bytes().data(), outputs[1].bytes().data());

  const std::vector<std::optional<Tensor>> out{Tensor(DType::kF32, {2}), std::nullopt};
  EXPECT_EQ(model.run(data({integer(1), floats({1})}), {.out = out})[0].bytes().data(),
            out[0].value_or(Tensor()).bytes().data());
  EXPECT_EQ(out[0], data({floats({7, 8})})[0]);
  EXPECT_THROW(model.run(data({integer(0), floats({1})}), {.out = out}), InvalidInput);
}

TEST_F(ControlFlow, AProfileSumsOverTheIterations) {
  const runtime::Model model = compiled(main_of(
      {n, x}, [&] { return times(n, x, [](const Value&, const Value& y) { return ops::relu(y); }); }));
  const auto bytes_moved = [&](int64_t count) {
    std::vector<runtime::LaunchProfile> profile;
    model.run(count_and_vector(count, 1000), {.profile = &profile});
    EXPECT_EQ(profile.size(), all_launches(model.program()).size());
    return std::ranges::max(profile, {}, &runtime::LaunchProfile::bytes).bytes;
  };
  EXPECT_EQ(bytes_moved(5), 5 * 2 * 4000);
}

TEST_F(ControlFlow, AStraightModelHasNoProcedures) {
  const Module module = main_of({x}, [&] { return ops::relu(graph::ref_read(graph::ref(x))); });
  EXPECT_FALSE(compiled(module, 0).program().procedures.empty());
  EXPECT_TRUE(compiled(module).program().procedures.empty());
}

TEST_F(ControlFlow, AnUndefinedFunctionOrSizeIsNamed) {
  Module module = ping_pong();
  module.functions.erase("pong");
  EXPECT_THAT([&] { compiled(module); }, ThrowsMessage<InvalidModel>(HasSubstr("no function 'pong'")));
  const Module stray = main_of({n}, [&] {
    return times(
        n, n, [](const Value&, const Value&) { return ops::size_value(DType::kI64, sym::symbol("stray")); });
  });
  EXPECT_THAT([&] { compiled(stray); }, ThrowsMessage<InvalidModel>(HasSubstr("the size stray")));
}

TEST_F(ControlFlow, TheLoaderRefusesEachInstructionThatPointsNowhere) {
  const runtime::Program good = compiled(RandomProgram(1).build(), 0).program();
  using runtime::Instruction;
  static constexpr uint32_t kFar = 1 << 30;
  for (size_t procedure = 0; procedure < good.procedures.size(); ++procedure) {
    for (size_t i = 0; i < good.procedures[procedure].code.size(); ++i) {
      const auto expect_refused = [&](const std::function<void(Instruction&)>& damage) {
        runtime::Program bad = good;
        damage(bad.procedures[procedure].code[i]);
        EXPECT_THROW(validate(bad), InvalidModel);
      };
      expect_refused([](Instruction& it) { it.operands.push_back({kFar}); });
      expect_refused([](Instruction& it) { it.results.push_back(kFar); });
      const Instruction::Op op = good.procedures[procedure].code[i].op;
      if (op != Instruction::Op::kReturn && op != Instruction::Op::kApply &&
          op != Instruction::Op::kNewReference)
        expect_refused([](Instruction& it) { it.target = kFar; });
    }
  }
  runtime::Program bad = good;
  bad.procedures[0].code.pop_back();
  EXPECT_THROW(validate(bad), InvalidModel);
  bad = good;
  bad.constants.push_back({DType::kF32, {kFar, kFar, kFar}, 0});
  EXPECT_THROW(validate(bad), InvalidModel);
}

TEST_F(ControlFlow, AFrontEndCanOptimiseMutuallyRecursiveFunctions) {
  const Value image = input({1, 4, 5, 5});
  const auto layer = [](const Value& y) {
    const Value channel = tensor({4}, {0.5, 1, 2, 3});
    return ops::relu(ops::batch_norm(conv(y, 4), channel, channel, channel, channel, 1, 1e-5));
  };
  const Value even = graph::global("even", Type::function({kInteger, image->type}, image->type));
  Module module = main_of({n, image}, [&] { return call_value(even, {n, image}); });
  module.functions["even"] = countdown("odd", image->type, layer);
  module.functions["odd"] =
      countdown("even", image->type, [&](const Value& y) { return ops::sigmoid(layer(y)); });

  Module optimised = module;
  for (const char* name : {"SimplifyInference", "CanonicalizeOps", "CanonicalizeCast", "AlterOpLayout",
                           "FuseOps", "AlterOpLayout"}) {
    optimised = driver::find_pass(name)(optimised, driver::pass_context({}));
    graph::verify(optimised);
  }
  const std::string branch = operators(*optimised.functions["odd"]->result->attrs.get<FunctionPtr>("else"));
  EXPECT_THAT(branch, HasSubstr("(conv2d "));
  EXPECT_THAT(branch, HasSubstr("transpose"));
  EXPECT_THAT(branch, Not(HasSubstr("batch_norm")));
  const Tensors inputs{data({integer(3)})[0], data({weights({1, 4, 5, 5})})[0]};
  expect_agreement(ops::evaluate(optimised, inputs), ops::evaluate(module, inputs), 1e-4);
  expect_agreement(compiled(optimised).run(inputs), ops::evaluate(module, inputs), 1e-4);
}

TEST_F(ControlFlow, AUsersOperatorCannotHideTheHost) {
  const graph::Op& op =
      ops::define_op({.name = "test.found", .signature = "x", .expand = [](graph::Call& call) {
                        return ops::nonzero(call.tensor(0));
                      }});
  EXPECT_THAT([&] { ops::build(op, {x}); }, ThrowsMessage<Unsupported>(HasSubstr("uses 'nonzero'")));
}

TEST(RandomPrograms, TwoBuildsAndAParsedTextAreEqual) {
  for (unsigned seed = 0; seed < 50; ++seed) {
    const Module module = RandomProgram(seed).build();
    const std::string text = graph::to_string(module);
    for (const Module& same : {RandomProgram(seed).build(), ofir::parse(text)}) {
      EXPECT_TRUE(structural_equal(module, same)) << text;
      EXPECT_EQ(structural_hash(module), structural_hash(same));
    }
    EXPECT_FALSE(structural_equal(module, RandomProgram(seed + 1).build()));
  }
}

TEST(RandomPrograms, CompiledOnesGiveWhatTheEvaluatorGives) {
  for (unsigned seed = 0; seed < 30; ++seed) {
    const Module module = RandomProgram(seed).build();
    SCOPED_TRACE(seed);
    const runtime::Model model = compiled(module, static_cast<int>(seed % 4));
    for (const int64_t n : {0, 3, 1}) {
      const Tensors inputs =
          count_and_vector(n, module.main()->params[1]->shape()[0].constant().value_or(n + 1));
      expect_agreement(model.run(inputs), ops::evaluate(module, inputs));
    }
  }
}

}  // namespace
}  // namespace onefold::test
