// FuseOpsByPattern, and what FuseOps makes of composites.
#include "graph/effects.h"
#include "graph/equal.h"
#include "passes/rule_examples.h"

namespace onefold::test {
namespace {

using namespace ops;
using pattern::any;

pattern::Entry dense(std::function<bool(const pattern::Match&)> check = {}) {
  const pattern::Pattern product = pattern::call(kMatmul, {any(), any("weights")});
  return {"vendor.dense", pattern::optional(kRelu, product), std::move(check)};
}

pattern::Entry relu_then_sigmoid() {
  return {"vendor.tail", pattern::call(elementwise_op(scalar::Op::kSigmoid), {pattern::call(kRelu)})};
}

std::string composites(const Value& result, pattern::Table table) {
  const FunctionPtr before = function_of(result);
  const FunctionPtr after = run_pass(passes::fuse_ops_by_pattern(std::move(table)), before);
  expect_same_values(before, after);
  return operators(*after);
}

TEST(FuseOpsByPattern, MakesEachMatchAFunction) {
  const Value w = weights({3, 3});
  const FunctionPtr before = function_of(relu(matmul(input({2, 3}), w)));
  const auto composite = [](const Values& params, const Value& second) {
    return graph::make_function(params, relu(matmul(params[0], second)),
                                {{"composite", std::string("vendor.dense")}});
  };
  const auto expect_result = [&](bool bind_constants, const Value& wanted) {
    const FunctionPtr after = run_pass(passes::fuse_ops_by_pattern({{dense()}}, bind_constants), before);
    EXPECT_TRUE(graph::structural_equal(*after, *function_of(wanted))) << graph::to_string(*after);
  };
  const Value x = input({2, 3});
  const Value p = input({2, 3});
  const Value q = input({3, 3});
  expect_result(true, graph::call(composite({p}, w), {x}));
  expect_result(false, graph::call(composite({p, q}, q), {x, w}));
}

TEST(FuseOpsByPattern, PrefersEarlierEntriesAndLongerMatches) {
  const Value y = sigmoid(relu(matmul(input({2, 3}), weights({3, 3}))));
  EXPECT_EQ(composites(y, {dense(), relu_then_sigmoid()}), "(matmul relu) sigmoid");
  EXPECT_EQ(composites(y, {relu_then_sigmoid(), dense()}), "(matmul) (relu sigmoid)");
}

TEST(FuseOpsByPattern, ObeysTheCheck) {
  const auto has_constant_weights = [](const pattern::Match& match) {
    return match["weights"]->is(graph::kConstant);
  };
  EXPECT_EQ(composites(matmul(matmul(input({2, 3}), weights({3, 3})), input({3, 3})),
                       {dense(has_constant_weights)}),
            "(matmul) matmul");
}

TEST(FuseOpsByPattern, LeavesAMatchWhoseInsideIsNeeded) {
  const Value inner = relu(input({2}));
  EXPECT_EQ(composites(graph::tuple({sigmoid(inner), inner}), {relu_then_sigmoid()}), "relu sigmoid tuple");
  const pattern::Entry around{"vendor.around",
                              pattern::call(elementwise_op(scalar::Op::kAdd), {pattern::call(kRelu), any()})};
  EXPECT_EQ(composites(add(inner, sigmoid(inner)), {around}), "relu sigmoid add");
  EXPECT_EQ(composites(add(inner, inner), {around}), "(relu add)");
}

TEST(FuseOpsByPattern, LeavesEffectsAndBareWildcards) {
  const pattern::Table table{{"vendor.read", pattern::call(graph::kRefRead)}, {"vendor.any", any()}};
  expect_unchanged(passes::fuse_ops_by_pattern(table), {relu(graph::ref_read(graph::ref(input({2}))))});
}

TEST(FuseOpsByPattern, TakesTheRegistrysEntriesByPrefix) {
  pattern::register_patterns(
      {dense(), {"other.sigmoid", pattern::call(elementwise_op(scalar::Op::kSigmoid))}});
  const graph::Module module{
      .functions = {{"main", function_of(sigmoid(matmul(input({2, 3}), weights({3, 3}))))}}};
  const graph::Module after =
      passes::fuse_ops_by_pattern()(module, {.config = {{"FuseOpsByPattern.prefix", "other."}}});
  EXPECT_EQ(operators(*after.main()), "matmul (sigmoid)");
  pattern::unregister_patterns("");
}

TEST(FuseOps, FusesInsideACompositeAndNeverAcrossItsEdge) {
  const FunctionPtr before = function_of(sigmoid(sigmoid(relu(matmul(input({2, 3}), weights({3, 3}))))));
  const FunctionPtr marked = run_pass(passes::fuse_ops_by_pattern({{dense()}}), before);
  EXPECT_EQ(operators(*run_pass(passes::fuse_ops(), marked, 0)), "(matmul relu) (sigmoid) (sigmoid)");
  const FunctionPtr fused = run_pass(passes::fuse_ops(), marked);
  EXPECT_EQ(operators(*fused), "(matmul relu) (sigmoid sigmoid)");
  EXPECT_EQ(fused->result->inputs[0]->attrs.get<FunctionPtr>("callee")->attrs.get<std::string>("composite"),
            "vendor.dense");
  expect_same_values(before, fused);
  EXPECT_TRUE(graph::structural_equal(*run_pass(passes::defuse_ops(), fused), *before));
  EXPECT_EQ(run_pass(passes::defuse_ops(), marked), marked);
}

}  // namespace
}  // namespace onefold::test
