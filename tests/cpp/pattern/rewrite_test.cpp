#include "pattern/rewrite.h"

#include <gtest/gtest.h>

#include "base/error.h"
#include "graph/equal.h"
#include "pattern/toy_ops.h"

namespace onefold::pattern {
namespace {

Rule cancel_flips() {
  return {"flip flip", call(kFlip, {call(kFlip, {any("x")})}),
          [](const Match& match, const Uses&) { return match["x"]; }};
}

Rule minus_to_plus() {
  return {"minus", call(kMinus, {any("a"), any("b")}),
          [](const Match& match, const Uses&) { return plus(match["a"], flip(match["b"])); }};
}

Rule absorb_lone_flip() {
  return {"lone flip", call(kPlus, {any("a"), call(kFlip, {any("b")}).as("flip")}),
          [](const Match& match, const Uses& uses) {
            return uses.count(match["flip"]) == 1 ? minus(match["a"], match["b"]) : nullptr;
          }};
}

class Rewrite : public testing::Test {
 protected:
  graph::FunctionPtr function(const Value& result) const { return graph::make_function({x, y}, result); }
  bool becomes(const Value& before, const Rules& rules, const Value& after) const {
    return graph::structural_equal(*rewrite(function(before), rules), *function(after));
  }

  Value x = variable();
  Value y = variable();
};

TEST_F(Rewrite, GivesBackTheSameFunctionIfNothingFires) {
  const graph::FunctionPtr before = function(flip(x));
  EXPECT_EQ(rewrite(before, {cancel_flips()}), before);
}

TEST_F(Rewrite, RewritesTheNodesThatARuleMade) {
  EXPECT_TRUE(becomes(minus(x, flip(y)), {cancel_flips(), minus_to_plus()}, plus(x, y)));
}

TEST_F(Rewrite, PrefersTheEarlierRule) {
  const Rule any_flip{"any", any().where([](const Value& node) { return node->is(kFlip); }),
                      [&](const Match&, const Uses&) { return y; }};
  const Rule one_flip{"one", call(kFlip), [&](const Match&, const Uses&) { return x; }};
  EXPECT_TRUE(becomes(flip(x), {any_flip, one_flip}, y));
  EXPECT_TRUE(becomes(flip(x), {one_flip, any_flip}, x));
}

TEST_F(Rewrite, CountsUsesThatComeLater) {
  const Value shared = flip(y);
  const Value both = graph::tuple({plus(x, shared), shared});
  EXPECT_TRUE(becomes(both, {absorb_lone_flip()}, both));
  EXPECT_TRUE(becomes(plus(x, shared), {absorb_lone_flip()}, minus(x, y)));
}

TEST_F(Rewrite, SeesUsesGoAway) {
  const Value shared = flip(y);
  EXPECT_TRUE(becomes(graph::tuple({plus(x, shared), flip(shared)}), {absorb_lone_flip(), cancel_flips()},
                      graph::tuple({minus(x, y), y})));
}

TEST_F(Rewrite, UnitesOrigins) {
  const auto named = [](const char* name, const graph::Op& op, const Values& inputs) {
    const graph::OriginScope scope({name});
    return make(op, inputs);
  };
  const Value before = named("sum", kPlus, {named("outside", kMinus, {x, x}), named("sign", kFlip, {y})});
  EXPECT_EQ(rewrite(function(before), {absorb_lone_flip()})->result->origin, (graph::Origin{"sign", "sum"}));
}

TEST_F(Rewrite, EndsWhenRulesUndoEachOther) {
  const Value result = rewrite(function(minus(x, y)), {minus_to_plus(), absorb_lone_flip()})->result;
  EXPECT_EQ(result->inputs[0], x);
}

TEST_F(Rewrite, RefusesAChangeOfType) {
  const Rule wrong{"wrong", call(kFlip), [](const Match&, const Uses&) { return graph::tuple({}); }};
  EXPECT_THROW(rewrite(function(flip(x)), {wrong}), InternalError);
}

TEST_F(Rewrite, TakesALongChain) {
  Value chain = x;
  for (int i = 0; i < 100001; ++i) chain = flip(chain);
  EXPECT_TRUE(becomes(chain, {cancel_flips()}, flip(x)));
}

TEST_F(Rewrite, TellsWhetherInnerValuesEscape) {
  const Value inner = flip(x);
  const Value root = plus(inner, inner);
  EXPECT_TRUE(Uses(*function(flip(root))).only_feed({inner, root}, root));
  EXPECT_FALSE(Uses(*function(minus(root, inner))).only_feed({inner, root}, root));
}

class UserRewrite : public Rewrite {
 protected:
  bool gives(const Value& before, const Pattern& pattern, const Callback& callback, bool repeat,
             const Value& after) const {
    return graph::structural_equal(
        *rewrite(pattern, callback, {.functions = {{"main", function(before)}}}, repeat).main(),
        *function(after));
  }
};

TEST_F(UserRewrite, OffersEachNodeOnceEvenIfItAlwaysFires) {
  const auto doubled = [](const Match& match) { return flip(match.root()); };
  EXPECT_TRUE(gives(plus(flip(x), y), call(kFlip), doubled, false, plus(flip(flip(x)), y)));
  EXPECT_THROW(gives(flip(x), call(kFlip), doubled, true, x), InvalidInput);
  const auto swapped = [](const Match& match) { return minus(match["b"], match["a"]); };
  EXPECT_THROW(gives(minus(x, y), call(kMinus, {any("a"), any("b")}), swapped, true, x), InvalidInput);
}

TEST_F(UserRewrite, RepeatsUntilNothingChanges) {
  const Pattern flipped = call(kFlip, {call(kPlus, {any("a"), any("b")})});
  const auto inward = [](const Match& match) { return plus(flip(match["a"]), match["b"]); };
  const Value before = flip(plus(plus(x, y), y));
  EXPECT_TRUE(gives(before, flipped, inward, false, plus(flip(plus(x, y)), y)));
  EXPECT_TRUE(gives(before, flipped, inward, true, plus(plus(flip(x), y), y)));
}

TEST_F(UserRewrite, RefusesAnotherTypeAndAStrayParameter) {
  EXPECT_THROW(
      gives(flip(x), call(kFlip), [&](const Match&) { return graph::tuple({x}); }, false, x), InvalidInput);
  EXPECT_THROW(gives(flip(x), call(kFlip), [](const Match&) { return variable(); }, false, x), InvalidInput);
}

}  // namespace
}  // namespace onefold::pattern
