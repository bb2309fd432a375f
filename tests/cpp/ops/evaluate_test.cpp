// The reference evaluator and the expansions, against values worked out by hand.
#include <gmock/gmock.h>

#include <numeric>

#include "base/error.h"
#include "support/graphs.h"

namespace onefold::test {
namespace {

using namespace ops;

// 1, 2, 3 ...
Value counting(const Ints& shape) {
  std::vector<double> values(element_count(shape));
  std::iota(values.begin(), values.end(), 1);
  return tensor(shape, values);
}

Tensor value(const Value& node) { return evaluate(*function_of(node), {})[0]; }

::testing::AssertionResult gives(const Value& node, const Ints& shape, const std::vector<double>& values) {
  return agree(value(node), value(tensor(shape, values, node->dtype())), 1e-4);
}

TEST(Evaluate, Movement) {
  const Value x = counting({2, 3});
  EXPECT_TRUE(gives(reshape(transpose(x, {1, 0}), {2, 3}), {2, 3}, {1, 4, 2, 5, 3, 6}));
  EXPECT_TRUE(gives(strided_slice(x, {1, 2}, {1, 2}, {1, -2}), {1, 2}, {6, 4}));
  EXPECT_TRUE(gives(graph::project(split(x, 1, {1, 2}), 1), {2, 2}, {2, 3, 5, 6}));
  EXPECT_TRUE(gives(prim::concat({x, counting({2, 1})}, 1), {2, 4}, {1, 2, 3, 1, 4, 5, 6, 2}));
  EXPECT_TRUE(gives(prim::pad(counting({1, 2}), number(9), {1, 0}, {0, 1}), {2, 3}, {9, 9, 9, 1, 2, 9}));
  EXPECT_TRUE(gives(take(x, tensor({2}, {-1, 0}, DType::kI64), 1), {2, 2}, {3, 1, 6, 4}));
  EXPECT_THROW(value(take(x, tensor({1}, {3}, DType::kI64), 1)), InvalidInput);
}

TEST(Evaluate, Elementwise) {
  const Value x = tensor({3}, {-1, 0, 2});
  EXPECT_TRUE(gives(subtract(counting({2, 1}), x), {2, 3}, {2, 1, -1, 3, 2, 0}));
  EXPECT_TRUE(gives(clip(x, number(-0.5), number(1)), {3}, {-0.5, 0, 1}));
  EXPECT_TRUE(gives(sigmoid(x), {3}, {0.26894, 0.5, 0.88080}));
  EXPECT_TRUE(gives(gelu(x, false), {3}, {-0.158655, 0, 1.954500}));
  EXPECT_TRUE(gives(gelu(x, true), {3}, {-0.158808, 0, 1.954598}));
}

TEST(Evaluate, Reductions) {
  const Value x = counting({2, 3});
  EXPECT_TRUE(gives(reduce(kSum, x, {0}, false), {3}, {5, 7, 9}));
  EXPECT_TRUE(gives(reduce(kMean, x, {1}, true), {2, 1}, {2, 5}));
  EXPECT_TRUE(gives(reduce(kProd, x, {0, 1}, false), {}, {720}));
  EXPECT_TRUE(gives(reduce(kMax, tensor({0}, {}), {0}, false), {}, {-INFINITY}));
  // A float16 sum would stop at 2048.
  EXPECT_TRUE(gives(reduce(kMean, tensor({70000}, {1}, DType::kF16), {0}, false), {}, {1}));
}

TEST(Evaluate, MatrixProducts) {
  EXPECT_TRUE(gives(matmul(counting({2, 3}), counting({2, 3}), false, true), {2, 2}, {14, 32, 32, 77}));
  EXPECT_TRUE(
      gives(matmul(counting({2, 1, 2, 1}), counting({2, 2, 1}), true), {2, 2, 1, 1}, {5, 11, 11, 25}));
  EXPECT_TRUE(
      gives(matmul(tensor({1, 2}, {100}, DType::kI8), tensor({2, 1}, {2}, DType::kI8)), {1, 1}, {-112}));
}

TEST(Evaluate, Convolution) {
  EXPECT_TRUE(gives(ops::conv(counting({1, 1, 3, 3}), tensor({1, 1, 2, 2}, {1}), window(1, 2), 1),
                    {1, 1, 2, 2}, {1, 5, 11, 28}));
  const Value filters = tensor({4, 1, 2}, {1, 10, 0, 1, 1, 0, -1, 1});
  EXPECT_TRUE(
      gives(ops::conv(counting({1, 2, 3}), filters, {{1}, {2}, {0}, {0}}, 2), {1, 4, 1}, {31, 3, 4, 2}));
  EXPECT_TRUE(gives(ops::conv(counting({1, 3, 2}), filters, {{1}, {2}, {0}, {0}, true}, 2), {1, 1, 4},
                    {51, 5, 2, 4}));
}

TEST(Evaluate, Pools) {
  const Value x = counting({1, 1, 4});
  const Window padded{{2}, {1}, {1}, {1}};
  EXPECT_TRUE(gives(max_pool(multiply(x, number(-1)), {2}, padded, false), {1, 1, 3}, {-1, -2, -4}));
  EXPECT_TRUE(gives(avg_pool(x, {3}, padded, true, false), {1, 1, 3}, {1.5, 3, 4}));
  EXPECT_TRUE(gives(avg_pool(x, {3}, padded, true, true), {1, 1, 3}, {1, 3, 2}));
  EXPECT_TRUE(gives(avg_pool(x, {2}, {{1}, {2}, {1}, {1}}, false, false), {1, 1, 4}, {2, 2, 3, 3}));
  EXPECT_TRUE(
      gives(max_pool(counting({1, 2, 2}), {2}, {{1}, {1}, {0}, {0}, true}, false), {1, 1, 2}, {3, 4}));
}

TEST(Evaluate, Normalisations) {
  EXPECT_TRUE(gives(softmax(tensor({2, 2}, {1000, 1001, -INFINITY, -INFINITY}), {1}), {2, 2},
                    {0.26894, 0.73106, NAN, NAN}));
  EXPECT_TRUE(
      gives(layer_norm(tensor({1, 2}, {40000, 40002}), counting({2}), number(10), 1, 3), {1, 2}, {9.5, 11}));
  const Value two = counting({2});
  EXPECT_TRUE(
      gives(batch_norm(counting({2, 2}), two, two, two, tensor({2}, {3, 15}), 1, 1), {2, 2}, {1, 2, 2, 3}));
}

TEST(Evaluate, AttentionMasksAndZeroesEmptyRows) {
  const Value keep = tensor({3, 2}, {1, 1, 0, 1, 0, 0}, DType::kBool);
  const Value result = attention({tensor({3, 1}, {4}), counting({2, 1}), tensor({2, 1}, {0, 10}), keep,
                                  tensor({2}, {1, 0}), 0.5, -INFINITY, true});
  EXPECT_TRUE(gives(result, {3, 1}, {7.3106, 10, 0}));
}

TEST(Evaluate, SymbolicSizesComeFromTheInputs) {
  const FunctionPtr sum = function_of(add(input({sym::symbol("n")}), input({sym::symbol("m")})));
  const auto run = [&](int64_t n, int64_t m) {
    return evaluate(*sum, {value(counting({n})), value(counting({m}))})[0];
  };
  EXPECT_EQ(run(2, 2), value(tensor({2}, {2, 4})));
  EXPECT_EQ(run(1, 3), value(tensor({3}, {2, 3, 4})));
  EXPECT_EQ(run(0, 1).shape(), Ints{0});
  EXPECT_THROW(run(2, 3), InvalidInput);
  EXPECT_THROW(evaluate(*sum, {value(number(1)), value(number(1))}), InvalidInput);
}

}  // namespace
}  // namespace onefold::test
