#include "graph/equal.h"

#include <gtest/gtest.h>

#include <cmath>

#include "graph/structure.h"

namespace onefold::graph {
namespace {

Value vector(const char* name, int64_t size = 2) {
  return parameter(name, Type::tensor(DType::kF32, {size}));
}

Value number(double value) { return constant(Tensor::scalar(Number::from_double(DType::kF32, value))); }

bool same(const FunctionPtr& a, const FunctionPtr& b) {
  const bool equal = structural_equal(*a, *b);
  EXPECT_EQ(equal, structural_hash(*a) == structural_hash(*b));
  return equal;
}

FunctionPtr pair_with(const Value& x, double value) { return make_function({x}, tuple({x, number(value)})); }

TEST(StructuralEqual, IgnoresNamesButNotTypes) {
  EXPECT_TRUE(same(pair_with(vector("a"), 1), pair_with(vector("b"), 1)));
  EXPECT_FALSE(same(pair_with(vector("a"), 1), pair_with(vector("a", 3), 1)));
}

TEST(StructuralEqual, ComparesBits) {
  EXPECT_TRUE(same(pair_with(vector("a"), NAN), pair_with(vector("a"), NAN)));
  EXPECT_FALSE(same(pair_with(vector("a"), 0.0), pair_with(vector("a"), -0.0)));
  EXPECT_FALSE(structural_equal(Attr(0.0), Attr(-0.0)));
}

TEST(StructuralEqual, KnowsParametersByPosition) {
  const Value a = vector("x");
  const Value b = vector("x");
  EXPECT_FALSE(same(make_function({a, b}, tuple({a, b})), make_function({a, b}, tuple({b, a}))));
}

TEST(StructuralEqual, SeesTheSharingOfAllButLeaves) {
  const Value one = number(1);
  const Value inner = tuple({one});
  EXPECT_TRUE(same(make_function({}, tuple({one, one})), make_function({}, tuple({one, number(1)}))));
  EXPECT_FALSE(
      same(make_function({}, tuple({inner, inner})), make_function({}, tuple({inner, tuple({one})}))));
}

TEST(StructuralEqual, LooksInsideCallees) {
  const Value x = vector("x");
  const auto caller = [&](double value) {
    return make_function({x}, call(pair_with(vector("y"), value), {x}));
  };
  EXPECT_TRUE(same(caller(1), caller(1)));
  EXPECT_FALSE(same(caller(1), caller(2)));
}

}  // namespace
}  // namespace onefold::graph
