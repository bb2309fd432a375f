// The passes that put one form in the place of another, and BindParams.
#include <gmock/gmock.h>

#include "base/error.h"
#include "graph/equal.h"
#include "graph/trace.h"
#include "passes/rule_examples.h"

namespace onefold::test {
namespace {

using namespace ops;
using enum scalar::Op;

TEST(CanonicalizeOps, MakesBiasAddAnAdd) {
  expect_examples(passes::canonicalize_ops_rules(),
                  {
                      {bias_add(input({2, 3, 3}), weights({3}), 1), "add"},
                      {bias_add(input({2, 3, 3}), input({3}), 1), "reshape add"},
                      {bias_add(input({2, 3}), input({3}), 1), "add"},
                  });
  expect_untouched(passes::canonicalize_ops_rules(), {add(input({2, 3}), weights({3}))});
}

TEST(SimplifyInference, RemovesDropout) {
  expect_results(passes::simplify_inference(), {{relu(dropout(input({2}, DType::kF16), 0.5)), "relu"}});
}

TEST(FunctionPass, ReachesIntoBranches) {
  const Value x = input({2});
  const Value flag = input({}, DType::kBool);
  const auto choice = [&](const graph::Body& body) {
    return function_of(graph::if_then_else(flag, body, [&] { return x; }));
  };
  EXPECT_TRUE(graph::structural_equal(
      *run_pass(passes::simplify_inference(), choice([&] { return relu(dropout(x, 0.5)); })),
      *choice([&] { return relu(x); })));
}

TEST(CanonicalizeCast, GivesEachUserItsOwn) {
  const Value narrow = input({4}, DType::kI8);
  const Value wide = cast(narrow, DType::kF32);
  const Value twice = cast(cast(narrow, DType::kI16), DType::kF32);
  expect_results(passes::canonicalize_cast(),
                 {
                     {add(relu(wide), multiply(wide, wide)), "cast relu cast multiply add"},
                     {add(relu(twice), sigmoid(twice)), "cast cast relu cast cast sigmoid add"},
                 });
  const Value narrowed = cast(input({4}), DType::kF16);
  const Value same_width = cast(input({4}, DType::kI32), DType::kF32);
  expect_unchanged(passes::canonicalize_cast(),
                   {add(wide, wide), add(relu(narrowed), narrowed), add(relu(same_width), same_width)});
}

TEST(FastMathTransform, SwapsEachFunction) {
  const Value x = input({2, 3});
  expect_examples(passes::fast_math_rules(),
                  {
                      {unary(kExp, unary(kErf, unary(kTanh, x))), "fast_tanh fast_erf fast_exp"},
                      {softmax(gelu(sigmoid(x), true), {0}), "fast_sigmoid fast_gelu fast_softmax", 1e-6},
                  });
  expect_untouched(passes::fast_math_rules(), {unary(kExp, input({2}, DType::kF64)), unary(kLog, x)});
}

class BindParams : public testing::Test {
 protected:
  static Value named(const char* name, Shape shape, DType dtype = DType::kF32) {
    return graph::parameter(name, graph::Type::tensor(dtype, std::move(shape)));
  }
  static Tensor filled(const Ints& shape, DType dtype = DType::kF32) {
    return *graph::constant_value(tensor(shape, {5}, dtype));
  }
  static graph::Module sum_of(const Value& x, const Value& w) {
    return {.functions = {{"main", function_of(reshape(add(x, w), {sym::product(x->shape())}))}}};
  }
  static auto refuses_with(const char* text) {
    return testing::ThrowsMessage<InvalidInput>(testing::HasSubstr(text));
  }

  const sym::Expr n = sym::symbol("n");
};

TEST_F(BindParams, MakesAConstantAndSettlesItsSizes) {
  const graph::Module bound =
      passes::bind_params({{"w", filled({3, 2})}})(sum_of(named("x", {n, 2}), named("w", {n, 2})));
  EXPECT_TRUE(graph::structural_equal(bound, sum_of(named("x", {3, 2}), tensor({3, 2}, {5}))));
}

TEST_F(BindParams, SettlesTheSizesInIndexMaps) {
  const auto reversed = [](const Value& x) {
    const sym::Exprs at = sym::axes(x->shape());
    const sym::Exprs index{x->shape()[0] - 1 - at[0], at[1]};
    return prim::rearrange(x, x->shape(), index, index);
  };
  for (const int64_t size : {1, 3}) {
    const graph::Module bound = passes::bind_params({{"w", filled({size, 2})}})(
        sum_of(reversed(named("x", {n, 2})), named("w", {n, 2})));
    EXPECT_TRUE(
        graph::structural_equal(bound, sum_of(reversed(named("x", {size, 2})), tensor({size, 2}, {5}))));
  }
}

TEST_F(BindParams, TakesNumbersFromTheConfig) {
  const graph::Module module = sum_of(named("x", {2}, DType::kI8), named("w", {2}, DType::kI8));
  const auto bound = [&](const char* text) {
    return passes::bind_params()(module, {.config = {{"BindParams.values", text}}});
  };
  EXPECT_TRUE(graph::structural_equal(bound("w=5"),
                                      sum_of(named("x", {2}, DType::kI8), tensor({2}, {5}, DType::kI8))));
  EXPECT_EQ(bound("").main(), module.main());
  EXPECT_THAT([&] { bound("w=300"); }, refuses_with("does not fit"));
  EXPECT_THAT([&] { bound("w=0.5"); }, refuses_with("whole number"));
  EXPECT_THAT([&] { bound("w"); }, refuses_with("NAME=VALUE"));
}

TEST_F(BindParams, RefusesWhatDoesNotFit) {
  const graph::Module module = sum_of(named("x", {n, 2}), named("w", {n, 2}));
  const auto bind = [&](std::map<std::string, Tensor> values) {
    passes::bind_params(std::move(values))(module);
  };
  EXPECT_THAT([&] { bind({{"v", filled({3, 2})}}); }, refuses_with("no input 'v'"));
  EXPECT_THAT([&] { bind({{"w", filled({3, 3})}}); }, refuses_with("'w'"));
  EXPECT_THAT([&] { bind({{"w", filled({3, 2}, DType::kF64)}}); }, refuses_with("float64"));
  EXPECT_THAT([&] { bind({{"w", filled({3, 2})}, {"x", filled({4, 2})}}); }, refuses_with("'x'"));
}

}  // namespace
}  // namespace onefold::test
