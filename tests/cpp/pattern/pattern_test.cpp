#include "pattern/pattern.h"

#include <gtest/gtest.h>

#include <thread>

#include "base/error.h"
#include "graph/control.h"
#include "pattern/registry.h"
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

TEST(Patterns, MatchTuplesAndProjections) {
  const Value second = graph::project(graph::tuple({variable(), number(1)}), 1);
  EXPECT_TRUE(project(tuple()).match(second));
  EXPECT_TRUE(project(tuple({{parameter(), constant()}}), 1).match(second));
  EXPECT_FALSE(project(tuple({{constant(), parameter()}}), 1).match(second));
  EXPECT_FALSE(project(any(), 0).match(second));
}

TEST(Patterns, MatchCallsByTheFunctionsName) {
  const Value p = variable();
  const Value direct =
      graph::call(graph::make_function({p}, flip(p), {{"composite", std::string("f")}}), {number(1)});
  const Value named =
      graph::call_value(graph::global("f", graph::Type::function({p->type}, p->type)), {number(1)});
  for (const Value& node : {direct, named}) {
    EXPECT_TRUE(call_function().match(node));
    EXPECT_TRUE(call_function("f", {{constant()}}).match(node));
    EXPECT_FALSE(call_function("f", {{parameter()}}).match(node));
    EXPECT_FALSE(call_function("g").match(node));
  }
  EXPECT_FALSE(call_function().match(flip(p)));
}

TEST(Patterns, LeaveSomeSizesOpen) {
  const Value matrix = graph::parameter("x", graph::Type::tensor(DType::kF32, {sym::symbol("n"), 3}));
  EXPECT_TRUE(any().with_sizes({std::nullopt, 3}).match(matrix));
  EXPECT_FALSE(any().with_sizes({3, std::nullopt}).match(matrix));
  EXPECT_FALSE(any().with_sizes({std::nullopt}).match(matrix));
}

TEST(Patterns, AreRefusedBeforeTheyOutgrowTheStack) {
  Pattern chain = any();
  Value node = variable();
  for (int i = 0; i < 2047; ++i) {
    chain = call(kFlip, {chain});
    node = flip(node);
  }
  EXPECT_TRUE(chain.match(node));
  EXPECT_THROW(is_not(chain), InvalidInput);
}

TEST(Registry, KeepsOrderAndReplacesByName) {
  register_patterns({{"a.long", call(kPlus)}, {"b.other", any()}, {"a.short", any()}});
  register_patterns({{"a.long", call(kFlip)}});
  const Table table = registered_patterns("a.");
  ASSERT_EQ(table.size(), 2);
  EXPECT_TRUE(table[0].pattern.match(flip(variable())));
  EXPECT_EQ(table[1].name, "a.short");
  unregister_patterns("a.");
  EXPECT_EQ(registered_patterns().size(), 1);
  EXPECT_THROW(register_patterns({{"", any()}}), InvalidInput);
  unregister_patterns("");
}

TEST(Registry, ServesManyThreads) {
  std::vector<std::jthread> threads;
  for (const std::string prefix : {"a.", "b.", "c."}) {
    threads.emplace_back([prefix] {
      for (size_t i = 0; i < 100; ++i) {
        register_patterns({{prefix + std::to_string(i), any()}});
        EXPECT_EQ(registered_patterns(prefix).size(), i + 1);
      }
      unregister_patterns(prefix);
    });
  }
}

}  // namespace
}  // namespace onefold::pattern
