#include "pattern/pattern.h"

#include <gtest/gtest.h>

#include "pattern/toy_ops.h"

namespace onefold::pattern {
namespace {

Value captured(const Pattern& pattern, const Value& node, std::string_view name) {
  const std::optional<Match> match = pattern.match(node);
  return match ? (*match)[name] : nullptr;
}

TEST(Pattern, TriesBothOrdersOfCommutativeOperandsOnly) {
  const Value x = variable();
  EXPECT_EQ(captured(call(kPlus, {any("x"), constant()}), plus(number(1), x), "x"), x);
  EXPECT_FALSE(call(kMinus, {any(), constant()}).match(minus(number(1), x)));
  EXPECT_FALSE(call(kPlus, {any()}).match(plus(x, x)));
  EXPECT_TRUE(call(kPlus).match(plus(x, x)));
}

TEST(Pattern, BindsANameToOneNode) {
  const Value x = variable();
  const Pattern twice = call(kMinus, {any("x"), any("x")});
  EXPECT_TRUE(twice.match(minus(x, x)));
  EXPECT_FALSE(twice.match(minus(x, variable())));
}

TEST(Pattern, GoesBackOnAnEarlierChoice) {
  const Value x = variable();
  const Value y = variable();
  const Pattern pattern = call(kMinus, {call(kPlus, {any("a"), any("b")}), any("a")});
  EXPECT_EQ(captured(pattern, minus(plus(x, y), y), "b"), x);
}

TEST(Pattern, OffersTheLongestFormFirst) {
  const Value x = variable();
  const Value node = flip(x);
  Values offers;
  EXPECT_FALSE(optional(kFlip, any("x")).match(node, [&](const Match& match) {
    offers.push_back(match["x"]);
    return false;
  }));
  EXPECT_EQ(offers, (Values{x, node}));
}

TEST(Pattern, ForgetsABranchThatFailed) {
  const Value node = minus(variable(), variable());
  const Pattern pattern = either({call(kMinus, {any("first"), constant()}), any("whole")});
  EXPECT_EQ(captured(pattern, node, "first"), nullptr);
  EXPECT_EQ(captured(pattern, node, "whole"), node);
}

TEST(Pattern, ChecksAttributesTypesAndValues) {
  const Value node = make(kFlip, {variable()}, {{"axis", int64_t{1}}});
  EXPECT_TRUE(any().with_attr("axis", int64_t{1}).with_dtype(DType::kF32).with_shape({}).match(node));
  EXPECT_FALSE(any().with_attr("axis", int64_t{2}).match(node));
  EXPECT_FALSE(any().with_attr("other", int64_t{1}).match(node));
  EXPECT_FALSE(any().with_dtype(DType::kF64).match(node));
  EXPECT_FALSE(any().with_shape({1}).match(node));
  EXPECT_TRUE(scalar(0).match(number(0)));
  EXPECT_FALSE(scalar(0).match(number(-0.0)));
  EXPECT_FALSE(scalar().match(node));
  EXPECT_TRUE(is_not(constant()).match(node));
  EXPECT_FALSE(is_not(call(kFlip)).match(node));
}

TEST(Pattern, KnowsItsRootOperators) {
  EXPECT_EQ(either({call(kPlus).as("a"), call(kFlip), call(kPlus)}).root_operators(),
            (std::vector{&kPlus, &kFlip}));
  EXPECT_EQ(optional(kFlip, any()).root_operators(), std::nullopt);
}

}  // namespace
}  // namespace onefold::pattern
