// Types, refusals, and the form of the expansions that kernels rely on.
#include <gmock/gmock.h>

#include "base/error.h"
#include "support/graphs.h"

namespace onefold::test {
namespace {

using namespace ops;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

const sym::Expr kN = sym::symbol("n");
const sym::Expr kM = sym::symbol("m");

std::string expansion(const Value& node) { return operators(*function_of(graph::expand_fully(node, {}))); }

std::string index_of(const Value& view, std::string_view key = "index") {
  return sym::to_string(view->attrs.get<sym::Exprs>(key));
}

TEST(Types, SymbolicSizesPassThrough) {
  EXPECT_EQ(matmul(input({kN, 1, 5, kM}), input({3, 7, kM}), false, true)->type.str(), "float32[n, 3, 5, 7]");
  EXPECT_EQ(ops::conv(input({kN, 4, kM * 2, 9}), input({6, 2, 3, 3}), window(1, 2), 2)->type.str(),
            "float32[n, 6, m, 5]");
  EXPECT_EQ(take(input({3, 9, 4}), input({kN, kM}, DType::kI32), 1)->type.str(), "float32[3, n, m, 4]");
  EXPECT_EQ(split(input({kN + 2}), 0, {kN, 2})->type.str(), "(float32[n], float32[2])");
  EXPECT_EQ(reduce(kMean, input({kN, 3, kM}), {0, 2}, false)->type.str(), "float32[3]");
  EXPECT_EQ(prim::concat({input({kN, kM}), input({kN, 3})}, 0)->type.str(), "float32[2*n, 3]");
}

TEST(Types, CeilModeStartsNoWindowInTheTrailingPadding) {
  EXPECT_EQ(max_pool(input({1, 1, 5, 5}), {2, 2}, window(0, 2), true)->type.str(), "float32[1, 1, 3, 3]");
  EXPECT_EQ(max_pool(input({1, 1, 2, 2}), {1, 1}, window(0, 2), true)->type.str(), "float32[1, 1, 1, 1]");
}

TEST(Types, FaultsAreNamed) {
  const Value x = input({2, 3});
  const Value image = input({1, 4, 5, 5});
  const std::vector<std::pair<std::function<void()>, std::string>> faults{
      {[&] { add(x, input({2})); }, "[2, 3] and [2] do not broadcast"},
      {[&] { add(x, input({3}, DType::kI32)); }, "float32 and int32"},
      {[&] { relu(graph::tuple({x})); }, "not a tensor"},
      {[&] { make(kRelu, {x, x}); }, "expected 1 inputs"},
      {[&] { clip(x, x, x); }, "rank 0"},
      {[&] { softmax(input({2}, DType::kI32), {0}); }, "float type"},
      {[&] { softmax(x, {1, 0}); }, "rising order"},
      {[&] { reshape(x, {4}); }, "element counts"},
      {[&] { reshape(x, {-2, -3}); }, "negative"},
      {[&] { transpose(x, {0, 0}); }, "not a permutation"},
      {[&] { broadcast_to(x, {2, 1}); }, "does not broadcast"},
      {[&] { strided_slice(x, {0, 1}, {2, 2}, {1, 2}); }, "slice"},
      {[&] { strided_slice(x, {0, 1}, {2, 3}, {1, -1}); }, "slice"},
      {[&] { split(x, 1, {1, 1}); }, "sum of the parts"},
      {[&] { take(x, x, 0); }, "must be integers"},
      {[&] { take(x, input({1}, DType::kI64), 2); }, "no axis 2"},
      {[&] { matmul(x, x); }, "inner sizes"},
      {[&] { matmul(x, input({3})); }, "expected a matrix"},
      {[&] { ops::conv(image, input({2, 3, 1, 1}), window(), 1); }, "channels"},
      {[&] { ops::conv(image, input({3, 2, 1, 1}), window(), 2); }, "output channels"},
      {[&] { ops::conv(image, input({2, 4, 7, 7}), window(), 1); }, "window"},
      {[&] { max_pool(image, {2, 2}, window(0, 0), false); }, "must be positive"},
      {[&] { max_pool(image, {2, 2}, window(-1), false); }, "padding"},
      {[&] { layer_norm(x, input({2}), x, 1, 0); }, "does not broadcast"},
      {[&] { prim::map(scalar::Op::kAdd, {x, input({3})}); }, "differ in rank"},
      {[&] { prim::view(x, {6}, sym::axes({2, 3})); }, "not an axis"},
      {[&] { prim::reduce(scalar::Op::kSubtract, x, {0}); }, "cannot reduce"},
      {[&] { prim::contract(x, x, {0, 2}, {0, 2}, 1); }, "neither operand"},
      {[&] { prim::dims(DType::kI64, {2}, {kN}); }, "2 entries"},
  };
  for (const auto& [build, message] : faults)
    EXPECT_THAT(build, ThrowsMessage<InvalidModel>(HasSubstr(message)));
}

TEST(Broadcasting, CommonCasesStaySimple) {
  EXPECT_TRUE(add(input({kN, 1}), input({kN, kM}))->checks.empty());
  EXPECT_EQ(add(input({kN}), input({4}))->type.str(), "float32[4]");
  const Value positioned = graph::expand(add(input({sym::min(kN, 512)}), input({kN})));
  EXPECT_EQ(positioned->type.str(), "float32[n]");
  EXPECT_EQ(index_of(positioned->inputs[0]), "[i0]");
}

TEST(Broadcasting, ASizeDoesNotGrowByMeetingItsPartsAgain) {
  for (const sym::Expr& other : {kM, kN + kM, kN * 2, kM + 1}) {
    const Value once = add(input({kN}), input({other}));
    EXPECT_EQ(add(add(once, input({kN})), input({other}))->type.str(), once->type.str());
  }
}

TEST(Expansions, AreMinimal) {
  const Value image = input({kN, 4, 8, 8});
  EXPECT_EQ(expansion(add(image, number(1))), "map");
  EXPECT_EQ(expansion(matmul(image, input({8, 3}))), "contract");
  EXPECT_EQ(expansion(matmul(image, input({1, 4, 8, 3}))), "view contract");
  EXPECT_EQ(expansion(conv(image, 2, 1)), "view view contract view");
  EXPECT_EQ(expansion(conv(image, 2, 3)), "pad view view contract view");
  EXPECT_EQ(expansion(avg_pool(image, {2, 2}, window(0, 2), false, false)), "view reduce map view");
  EXPECT_EQ(expansion(avg_pool(image, {3, 3}, window(1), false, false)), "pad view reduce iota map view");
}

TEST(Expansions, ReshapeDividesOnlyWithinARun) {
  const Value heads = graph::expand(reshape(input({kN, kM, 768}), {kN * kM, 1, 12, 64}));
  EXPECT_EQ(index_of(heads), "[floor_div(i0, m), -m*floor_div(i0, m) + i0, 64*i2 + i3]");
  EXPECT_EQ(index_of(heads, "inverse"), "[m*i0 + i1, 0, floor_div(i2, 64), i2 - 64*floor_div(i2, 64)]");
}

}  // namespace
}  // namespace onefold::test
