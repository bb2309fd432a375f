// The classic rules, and level 0.
#include "fusion/grouping.h"
#include "graph/equal.h"
#include "ops/annotation.h"

namespace onefold::test {
namespace {

using enum scalar::Op;
using ops::add;

std::string level2(const Value& result) { return groups(result, {.level = 2}); }

Ints group_sizes(const Value& result, int64_t max_depth) {
  Ints sizes;
  const FunctionPtr fused = fusion::fuse_ops(function_of(result), {.level = 2, .max_depth = max_depth});
  for (const Value& call : fused->nodes) sizes.push_back(std::ssize(fusion::group_of(call)->nodes));
  return sizes;
}

Value add_exp_squeeze() { return ops::reshape(exps(add(input({10, 1, 20}), number(1)), 1), {10, 20}); }

Value pool_and_upsample(const Value& x) {
  const sym::Exprs at = sym::axes(x->shape());
  return ops::prim::view(ops::max_pool(x, {2, 2}, window(0, 2), false), x->shape(),
                         {at[0], at[1], sym::floor_div(at[2], 2), sym::floor_div(at[3], 2)});
}

TEST(Level0, GivesEachOperatorAGroup) {
  EXPECT_EQ(groups(add_exp_squeeze(), {.level = 0}), "(add) (exp) (reshape)");
  EXPECT_EQ(groups(add_exp_squeeze(), {.level = 1}), "(add) (exp) (reshape)");
}

TEST(Level0, LeavesProjectionsOutside) {
  const Value parts = ops::split(input({4}), 0, {2, 2});
  EXPECT_EQ(groups(add(graph::project(parts, 0), graph::project(parts, 1)), {.level = 0}),
            "(split) project project (add)");
}

TEST(Level2, FusesAChain) { EXPECT_EQ(level2(add_exp_squeeze()), "(add exp reshape)"); }

TEST(Level2, FusesADiamondOfViews) {
  const Value y = add(input({10, 20}, DType::kI32), ops::literal(DType::kI32, 1));
  EXPECT_EQ(level2(ops::apply(kLeftShift, {ops::reshape(y, {10, 20}), ops::transpose(y, {0, 1})})),
            "(add reshape transpose left_shift)");
}

TEST(Level2, LeavesTheResultTupleOutside) {
  const Value x = input({1, 2, 4, 4});
  EXPECT_EQ(level2(graph::tuple({pool_and_upsample(x), x})), "(max_pool2d) (view) tuple");
}

TEST(Level2, FusesConcat) {
  const Value x = input({1, 2, 4, 4});
  EXPECT_EQ(level2(add(ops::prim::concat({pool_and_upsample(x), x}, 1), number(1))),
            "(max_pool2d) (view concat add)");
}

TEST(Level2, FusesAllThatFollowsASplit) {
  const Value parts = ops::split(ops::matmul(input({1, 10}), input({30, 10}), false, true), 1, {10, 10, 10});
  const Value gate = ops::multiply(unary(kTanh, graph::project(parts, 1)), exps(graph::project(parts, 2), 1));
  EXPECT_EQ(level2(add(ops::sigmoid(graph::project(parts, 0)), gate)),
            "(matmul) (split project sigmoid project tanh project exp multiply add)");
}

TEST(Level2, KeepsAProjectionWithItsSplit) {
  const Value first = graph::project(ops::split(input({1, 30}), 1, {10, 10, 10}), 0);
  EXPECT_EQ(level2(ops::matmul(first, input({10, 10}), false, true)), "(split project) (matmul)");
}

TEST(Level2, GivesASharedAddToItsFirstOperandsAnchor) {
  const Value c = conv(add(input({1, 2, 4, 4}), number(1)), 2);
  const Value y = add(c, add(number(1), c));
  const Value result = add(conv(y, 2, 1), conv(y, 2, 3));
  EXPECT_EQ(level2(result), "(add) (conv2d add add) (conv2d) (conv2d add)");
  const FunctionPtr fused = fusion::fuse_ops(function_of(result), {.level = 2});
  EXPECT_EQ(fusion::group_of(fused->result)->nodes[0]->inputs[1]->shape(), (Shape{2, 2, 1, 1}));
}

TEST(Level2, HonoursTheDepth) {
  EXPECT_EQ(group_sizes(exps(input({4}), 300), fusion::FuseOptions().max_depth), (Ints{256, 44}));
  EXPECT_EQ(group_sizes(exps(input({4}), 20), 10), (Ints{10, 10}));
  Value x = input({4});
  for (int diamond = 0; diamond < 3; ++diamond) x = add(exps(x, 5), exps(x, 5));
  EXPECT_EQ(group_sizes(x, 11), (Ints{11, 11, 11}));
}

TEST(Level2, StopsAtAnAnnotationAndRemovesIt) {
  EXPECT_EQ(level2(exps(ops::stop_fusion(add(input({10, 20}), number(1))), 1)), "(add) (exp)");
}

TEST(Level2, TakesTensorConstantsAsParametersUnlessLinked) {
  const Value x = input({10, 1});
  const Value rows = tensor({2}, {0, 1}, DType::kI64);
  const FunctionPtr gather = function_of(ops::prim::gather(
      ops::prim::concat({x, x}, 1), {rows, tensor({2}, {1, 0}, DType::kI64)}, {0, 1}, {0, 0}));
  for (const bool link : {false, true}) {
    const FunctionPtr fused = fusion::fuse_ops(gather, {.level = 2, .link_params = link});
    EXPECT_EQ(operators(*fused), "(concat gather)");
    EXPECT_EQ(fused->result->inputs.size(), link ? 1 : 3);
    expect_same_values(gather, fused);
  }
}

TEST(Level2, PutsScalarsAndCountersInsideEachGroup) {
  const Value counter = ops::prim::iota(DType::kF32, {2, 2}, sym::axes({2, 2})[0]);
  const Value sum = add(add(input({2, 2}), number(1)), counter);
  EXPECT_EQ(fusion::fuse_ops(function_of(sum), {.level = 2})->result->inputs.size(), 1);
  EXPECT_EQ(level2(graph::tuple({sum, exps(counter, 1)})), "(add iota add) (iota exp) tuple");
  EXPECT_EQ(level2(ops::matmul(counter, input({2, 2}))), "(iota) (matmul)");
}

TEST(Level2, EndsAGroupAtAReduction) {
  const auto sum = [](const Value& x) { return ops::reduce(ops::kSum, x, {0}, false); };
  EXPECT_EQ(level2(exps(sum(exps(input({3, 4}), 1)), 1)), "(exp sum) (exp)");
  EXPECT_EQ(level2(sum(ops::transpose(input({3, 4}), {1, 0}))), "(transpose) (sum)");
}

TEST(Level2, LetsAnAnchorTakeOnlyWhatKeepsItsShape) {
  const Value product = ops::matmul(input({3, 3}), input({3, 1}));
  EXPECT_EQ(level2(add(product, input({1, 4}))), "(matmul) (add)");
  EXPECT_EQ(level2(ops::reshape(add(product, exps(input({1}), 1)), {3})), "(matmul exp add) (reshape)");
}

TEST(Level2, LeavesANormalizationAlone) {
  EXPECT_EQ(level2(exps(ops::softmax(exps(input({4}), 1), {0}), 1)), "(exp) (softmax) (exp)");
}

TEST(FuseOps, InlinesPlainCallsAndKeepsGroups) {
  const FunctionPtr once =
      fusion::fuse_ops(function_of(exps(graph::call(function_of(exps(input({2}), 1)), {input({2})}), 1)));
  EXPECT_EQ(operators(*once), "(exp exp)");
  EXPECT_TRUE(graph::structural_equal(*fusion::fuse_ops(once), *once));
}

TEST(FuseOps, GivesACallTheOriginsOfItsNodes) {
  const auto named = [](const char* name, const Value& x) {
    const graph::OriginScope scope({name});
    return ops::relu(x);
  };
  EXPECT_EQ(fusion::fuse_ops(function_of(named("b", named("a", input({2})))))->result->origin,
            (graph::Origin{"a", "b"}));
}

TEST(DefuseOps, UndoesFusion) {
  Value blocks = input({1, 2, 4, 4});
  for (int i = 0; i < 2; ++i)
    blocks = ops::prim::concat({ops::relu(conv(blocks, 2)), ops::relu(conv(blocks, 2, 1))}, 1);
  for (const FunctionPtr& original : {function_of(add_exp_squeeze()), function_of(blocks)}) {
    const FunctionPtr fused = fusion::fuse_ops(original, {.level = 2});
    EXPECT_FALSE(graph::structural_equal(*fused, *original));
    EXPECT_TRUE(graph::structural_equal(*fusion::defuse_ops(fused), *original));
  }
}

}  // namespace
}  // namespace onefold::test
