// What level 3 adds, and the reasons that it gives for stopping.
#include <gmock/gmock.h>

#include "fusion/boundary.h"
#include "fusion/grouping.h"
#include "ops/annotation.h"

namespace onefold::test {
namespace {

using ops::add;
using ::testing::HasSubstr;

std::string level3(const Value& result) { return groups(result, {.level = 3}); }

Value dense(const Value& x) { return add(ops::matmul(x, weights({4, 4})), weights({4})); }

Value heads(const Value& x) { return ops::transpose(ops::reshape(x, {2, 3, 2, 2}), {0, 2, 1, 3}); }

Value norm(const Value& x) { return ops::layer_norm(x, weights({4}), weights({4}), x->rank() - 1, 1e-5); }

// Of the first group and the last.
std::string reason(const Value& result, const fusion::FuseOptions& options = {}) {
  Values calls = fusion::fuse_ops(function_of(result), options)->nodes;
  std::erase_if(calls, [](const Value& node) { return fusion::group_of(node) == nullptr; });
  return fusion::why_apart(calls.front(), calls.back());
}

TEST(Level3, StoresAnAnchorThroughViews) {
  EXPECT_EQ(level3(ops::relu(heads(dense(input({2, 3, 4}))))), "(matmul add reshape transpose relu)");
  EXPECT_EQ(level3(ops::transpose(dense(input({3, 4})), {1, 0})), "(matmul add) (transpose)");
}

TEST(Level3, KeepsAnAnchorFromBeingReadInTwoOrders) {
  const Value y = dense(input({3, 3, 4}));
  EXPECT_EQ(level3(add(y, ops::transpose(y, {1, 0, 2}))), "(matmul add) (transpose add)");
}

TEST(Level3, LetsSideOperandsBringTheirProducers) {
  const Value side = ops::transpose(ops::relu(input({4, 3})), {1, 0});
  EXPECT_EQ(level3(add(dense(ops::relu(input({3, 4}))), side)), "(relu) (matmul add relu transpose add)");
  const Value both = ops::relu(input({3, 4}));
  EXPECT_EQ(level3(add(dense(both), both)), "(relu) (matmul add add)");
}

TEST(Level3, WidensAReduction) {
  const Value x = input({3, 4});
  const Value mean = ops::reduce(ops::kMean, ops::transpose(x, {1, 0}), {0}, true);
  const Value column = ops::reshape(ops::relu(mean), {3, 1});
  EXPECT_EQ(level3(add(x, column)), "(transpose mean relu reshape) (add)");
}

TEST(Level3, GivesANormalizationWhatNoAnchorTook) {
  const Value x = input({3, 4});
  EXPECT_EQ(level3(norm(add(dense(x), x))), "(matmul add add) (layer_norm)");
  const Value rows = ops::take(weights({5, 4}), input({3}, DType::kI64), 0);
  EXPECT_EQ(level3(ops::reshape(ops::relu(norm(add(rows, x))), {12})), "(take add layer_norm relu reshape)");
}

TEST(Level3, GivesAttentionTheViewsAroundIt) {
  const Value x = input({2, 3, 4});
  const Value q = ops::multiply(heads(dense(x)), number(0.5));
  const Value mixed = ops::attention({.q = q, .k = heads(dense(x)), .v = heads(x)});
  EXPECT_EQ(
      level3(ops::relu(ops::reshape(ops::transpose(mixed, {0, 2, 1, 3}), {2, 3, 4}))),
      "(matmul add) (matmul add) "
      "(reshape transpose multiply reshape transpose reshape transpose attention transpose reshape) (relu)");
}

TEST(Level3, ComputesASharedMaskOnce) {
  const Value bias = ops::where(input({3, 3}, DType::kBool), number(0), number(-100));
  Value x = input({2, 3, 4});
  for (int layer = 0; layer < 2; ++layer) x = ops::attention({.q = x, .k = x, .v = x, .bias = bias});
  EXPECT_EQ(level3(x), "(where) (attention) (attention)");
}

TEST(Level3, RepeatsOnlyCheapWorkAcrossABroadcast) {
  const Value large = input({1, 2, 4, 4});
  const Value small = input({1, 2, 1, 1});
  EXPECT_EQ(level3(ops::multiply(large, ops::sigmoid(conv(small, 2, 1)))), "(conv2d sigmoid) (multiply)");
  EXPECT_EQ(level3(ops::multiply(large, ops::sigmoid(small))), "(sigmoid) (multiply)");
  EXPECT_EQ(level3(ops::multiply(large, ops::relu(small))), "(relu multiply)");
  EXPECT_EQ(level3(ops::multiply(large, ops::sigmoid(large))), "(sigmoid multiply)");
}

TEST(Level3, EndsARowOfDiamondsWithViewsBeforeItsKernelExplodes) {
  Value viewed = input({20});
  Value plain = viewed;
  for (int64_t size = 19; size > 7; --size) {
    viewed = add(ops::strided_slice(viewed, {0}, {size}, {1}), ops::strided_slice(viewed, {1}, {size}, {1}));
    plain = add(ops::relu(plain), ops::sigmoid(plain));
  }
  EXPECT_GT(count(*fusion::fuse_ops(function_of(viewed)), graph::kCall), 1);
  EXPECT_EQ(count(*fusion::fuse_ops(function_of(plain)), graph::kCall), 1);
}

TEST(Level3, EndsARowOfShufflesBeforeItsIndexExplodes) {
  Value shuffled = input({6});
  Value reshaped = shuffled;
  for (int i = 0; i < 20; ++i) {
    shuffled = ops::transpose(ops::reshape(shuffled, {2, 3}), {1, 0});
    reshaped = ops::relu(ops::reshape(reshaped, i % 2 == 0 ? Shape{2, 3} : Shape{3, 2}));
  }
  EXPECT_GT(count(*fusion::fuse_ops(function_of(shuffled)), graph::kCall), 2);
  EXPECT_EQ(count(*fusion::fuse_ops(function_of(reshaped)), graph::kCall), 1);
}

TEST(WhyApart, NamesTheRule) {
  const Value x = input({3, 4});
  const Value y = ops::relu(x);
  EXPECT_THAT(reason(dense(y)), HasSubstr("an anchor takes no producers"));
  EXPECT_THAT(reason(norm(dense(x))), HasSubstr("only one anchor"));
  EXPECT_THAT(reason(add(dense(y), y)), HasSubstr("an anchor takes no producers"));
  EXPECT_THAT(reason(add(dense(y), norm(y))), HasSubstr("several users"));
  EXPECT_THAT(reason(ops::relu(ops::stop_fusion(y))), HasSubstr("stop_fusion"));
  EXPECT_THAT(reason(ops::relu(y), {.max_depth = 1}), HasSubstr("max_depth"));
  EXPECT_THAT(reason(ops::relu(y), {.level = 0}), HasSubstr("below level 2"));
  EXPECT_THAT(reason(norm(y), {.level = 2}), HasSubstr("below level 3"));
  EXPECT_THAT(reason(ops::transpose(dense(x), {1, 0})), HasSubstr("last axis"));
  EXPECT_THAT(reason(add(x, exps(input({1}), 1))), HasSubstr("many times"));
}

}  // namespace
}  // namespace onefold::test
