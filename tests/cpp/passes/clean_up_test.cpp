// FoldConstant and EliminateCommonSubexpr.
#include "base/error.h"
#include "passes/rule_examples.h"

namespace onefold::test {
namespace {

using namespace ops;

FunctionPtr folded(const Value& result) { return run_pass(passes::fold_constant(), function_of(result)); }

FunctionPtr merged(const Value& result) {
  return run_pass(passes::eliminate_common_subexpr(), function_of(result));
}

TEST(FoldConstant, ComputesWhatNeedsNoInput) {
  const Value column = transpose(add(tensor({1, 2}, {1, 2}), number(10)), {1, 0});
  const FunctionPtr after = folded(multiply(input({2, 2}), column));
  EXPECT_EQ(operators(*after), "multiply");
  EXPECT_EQ(*graph::constant_value(after->result->inputs[1]),
            *graph::constant_value(tensor({2, 1}, {11, 12})));
}

TEST(FoldConstant, FoldsResultsAndParts) {
  const Value parts = split(tensor({3}, {1, 2, 3}), 0, {1, 2});
  const FunctionPtr after = folded(add(graph::project(parts, 0), graph::project(parts, 1)));
  EXPECT_EQ(*graph::constant_value(after->result), *graph::constant_value(tensor({2}, {3, 4})));
}

TEST(FoldConstant, LeavesLargeBroadcastsAndProducts) {
  EXPECT_EQ(operators(*folded(relu(broadcast_to(relu(number(1)), {1 << 20, 1 << 20})))), "broadcast_to relu");
  EXPECT_EQ(operators(*folded(add(weights({1024, 1}), weights({1024})))), "add");
  EXPECT_EQ(operators(*folded(matmul(weights({300, 300}), weights({300, 300})))), "matmul");
  Value doubled = weights({1});
  for (int i = 0; i < 40; ++i) doubled = prim::concat({doubled, doubled}, 0);
  EXPECT_GT(count(*folded(doubled), prim::kConcat), 20);
}

TEST(FoldConstant, LeavesSymbolicSizes) {
  const sym::Expr n = sym::symbol("n");
  EXPECT_EQ(operators(*folded(add(prim::dims(DType::kI64, {1}, {n}), literal(DType::kI64, 1)))), "dims add");
  EXPECT_EQ(operators(*folded(strided_slice(weights({9}), {n}, {1}, {1}))), "strided_slice");
  EXPECT_EQ(operators(*folded(prim::iota(DType::kI64, {3}, sym::axes({3})[0]))), "");
}

TEST(FoldConstant, LeavesABadIndexToTheRun) {
  const FunctionPtr after = folded(relu(take(weights({2}), literal(DType::kI64, 2), 0)));
  EXPECT_THROW(evaluate(*after, {}), InvalidInput);
}

TEST(FoldConstant, TakesALongChain) {
  Value sum = number(0);
  for (int i = 0; i < 20000; ++i) sum = add(sum, number(1));
  EXPECT_EQ(graph::constant_value(folded(sum)->result)->at(0).as_double(), 20000);
}

TEST(EliminateCommonSubexpr, MergesEqualNodesAndTheirOrigins) {
  const Value x = input({2, 2});
  const auto branch = [&](const char* name) {
    const graph::OriginScope scope({name});
    return transpose(add(x, weights({2})), {1, 0});
  };
  const FunctionPtr after = merged(multiply(branch("a"), branch("b")));
  EXPECT_EQ(operators(*after), "add transpose multiply");
  EXPECT_EQ(after->result->inputs[0]->origin, (graph::Origin{"a", "b"}));
}

TEST(EliminateCommonSubexpr, KeepsWhatDiffers) {
  const Value x = input({2, 2});
  const FunctionPtr before = function_of(graph::tuple(
      {softmax(x, {0}), softmax(x, {1}), add(x, number(0)), add(x, number(-0.0)), subtract(x, relu(x)),
       relu(input({2, 2})), tensor({2}, {0}), tensor({1, 2}, {0}), tensor({2}, {0}, DType::kI32)}));
  EXPECT_EQ(run_pass(passes::eliminate_common_subexpr(), before), before);
}

}  // namespace
}  // namespace onefold::test
