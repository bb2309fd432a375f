// The passes that change layers' weights: FoldScaleAxis and its two halves, and the two CombineParallel
// passes.
#include "graph/equal.h"
#include "passes/rule_examples.h"

namespace onefold::test {
namespace {

using namespace ops;
using test::conv;

Value image() { return input({sym::symbol("n"), 4, 4, 4}); }
Value positive() { return tensor({4, 1, 1}, {0.5, 2, 3, 0.25}); }
Value mixed() { return tensor({4, 1, 1}, {0.5, -2, 3, 0.25}); }
Value bias(unsigned seed = 2) { return weights({4, 1, 1}, seed); }

TEST(ForwardFoldScaleAxis, PutsTheScaleIntoTheNextWeights) {
  const Value x = input({1, 2});
  const Value before =
      matmul(relu(add(multiply(x, tensor({2}, {2, 4})), tensor({2}, {6, 2}))), tensor({2, 2}, {1, 2, 3, 4}));
  const Value after = matmul(relu(add(x, tensor({2}, {3, 0.5}))), tensor({2, 2}, {2, 4, 12, 16}));
  EXPECT_TRUE(graph::structural_equal(*run_pass(passes::forward_fold_scale_axis(), function_of(before)),
                                      *function_of(after)));
}

TEST(ForwardFoldScaleAxis, ReachesEveryKindOfLayer) {
  const Value shared = relu(multiply(positive(), image()));
  Window last = window(1);
  last.channels_last = true;
  expect_results(
      passes::forward_fold_scale_axis(),
      {
          {conv(multiply(image(), mixed()), 3), "conv2d"},
          {conv(bias_add(multiply(multiply(image(), mixed()), number(2)), weights({4}), 1), 3),
           "bias_add conv2d"},
          {add(conv(shared, 2), conv(shared, 2, 1)), "relu conv2d conv2d add"},
          {ops::conv(shared, weights({6, 2, 2, 2}), window(), 2), "relu conv2d"},
          {ops::conv(shared, weights({4, 1, 3, 3}), window(1), 4), "relu conv2d"},
          {ops::conv(multiply(image(), weights({4})), weights({2, 4, 3, 3}), last, 1), "conv2d"},
          {matmul(multiply(input({3, 3}), weights({3, 1})), weights({3, 3}), true, true), "matmul"},
          {matmul(multiply(input({2, 3}), weights({3})), input({3, 5})), "multiply matmul"},
          {conv(multiply(relu(multiply(image(), mixed())), mixed()), 2), "multiply relu conv2d"},
      });
}

TEST(ForwardFoldScaleAxis, LeavesTheRest) {
  const Value scaled = multiply(image(), positive());
  expect_unchanged(passes::forward_fold_scale_axis(),
                   {
                       conv(relu(multiply(image(), mixed())), 2),
                       conv(add(multiply(image(), tensor({4, 1, 1}, {1, 0})), bias()), 2),
                       conv(multiply(image(), weights({4})), 2),
                       conv(multiply(image(), input({4, 1, 1})), 2),
                       conv(multiply(input({1, 1, 4, 4}), positive()), 2),
                       conv(multiply(image(), number(HUGE_VAL)), 2),
                       conv(sigmoid(scaled), 2),
                       conv(add(scaled, image()), 2),
                       graph::tuple({conv(scaled, 2), scaled}),
                       matmul(multiply(input({2, 2}, DType::kF16), tensor({2}, {3}, DType::kF16)),
                              tensor({2, 2}, {3}, DType::kF16)),
                   });
}

TEST(BackwardFoldScaleAxis, PutsTheScaleIntoThePreviousWeights) {
  const Value x = input({1, 2});
  const Value before =
      multiply(relu(add(matmul(x, tensor({2, 2}, {1, 2, 3, 4})), tensor({2}, {6, 2}))), tensor({2}, {2, 4}));
  const Value after = relu(add(matmul(x, tensor({2, 2}, {2, 8, 6, 16})), tensor({2}, {12, 8})));
  EXPECT_TRUE(graph::structural_equal(*run_pass(passes::backward_fold_scale_axis(), function_of(before)),
                                      *function_of(after)));
}

TEST(BackwardFoldScaleAxis, ReachesEveryKindOfLayer) {
  const Value x = image();
  expect_results(
      passes::backward_fold_scale_axis(),
      {
          {multiply(mixed(), bias_add(conv(x, 4), weights({4}), 1)), "conv2d bias_add"},
          {multiply(add(relu(conv(x, 4)), relu(conv(x, 4, 1))), positive()), "conv2d relu conv2d relu add"},
          {multiply(relu(multiply(conv(x, 4), mixed())), positive()), "conv2d relu"},
          {multiply(ops::conv(x, weights({4, 2, 1, 1}), window(), 2), mixed()), "conv2d"},
          {multiply(matmul(input({2, 3, 3}), weights({3, 3}), false, true), weights({3})), "matmul"},
      });
}

TEST(BackwardFoldScaleAxis, LeavesTheRest) {
  const Value c = conv(image(), 4);
  expect_unchanged(passes::backward_fold_scale_axis(), {
                                                           multiply(relu(c), mixed()),
                                                           multiply(c, weights({4})),
                                                           multiply(c, input({4, 1, 1})),
                                                           multiply(add(c, image()), positive()),
                                                           multiply(add(c, weights({4})), positive()),
                                                           multiply(conv(image(), 1), positive()),
                                                           multiply(sigmoid(c), positive()),
                                                           graph::tuple({multiply(relu(c), positive()), c}),
                                                       });
}

TEST(FoldScaleAxis, FoldsBothWays) {
  expect_results(passes::fold_scale_axis(),
                 {{multiply(relu(conv(multiply(image(), mixed()), 4)), positive()), "conv2d relu"}});
}

TEST(CombineParallelMatmul, JoinsWeightsAndBiases) {
  const Value x = input({3, 2});
  const Value before = graph::tuple({add(matmul(x, tensor({2, 1}, {1, 2})), number(7)),
                                     add(matmul(x, tensor({2, 2}, {3, 4, 5, 6})), tensor({2}, {8, 9}))});
  const Value parts =
      split(add(matmul(x, tensor({2, 3}, {1, 3, 4, 2, 5, 6})), tensor({3}, {7, 8, 9})), 1, {1, 2});
  const Value after = graph::tuple({graph::project(parts, 0), graph::project(parts, 1)});
  EXPECT_TRUE(graph::structural_equal(*run_pass(passes::combine_parallel_matmul(), function_of(before)),
                                      *function_of(after)));
}

TEST(CombineParallelMatmul, TakesParametersAndBatches) {
  const Value x = input({2, 3, 4});
  expect_results(passes::combine_parallel_matmul(),
                 {
                     {add(matmul(x, input({5, 4}), false, true), matmul(x, weights({5, 4}), false, true)),
                      "concat matmul split project project add"},
                     {add(matmul(x, weights({2, 4, 1})), matmul(x, weights({2, 4, 3}))),
                      "matmul split project project add"},
                 });
}

TEST(CombineParallelMatmul, LeavesTheRest) {
  const Value x = input({4, 4});
  const Value first = matmul(x, weights({4, 4}));
  expect_unchanged(passes::combine_parallel_matmul(), {
                                                          matmul(x, first),
                                                          add(first, matmul(x, weights({4, 4}), false, true)),
                                                          add(first, matmul(x, weights({2, 4, 4}))),
                                                          add(first, matmul(relu(x), weights({4, 4}))),
                                                      });
  const graph::Module two{.functions = {{"main", function_of(add(first, matmul(x, weights({4, 4}, 2))))}}};
  EXPECT_EQ(
      passes::combine_parallel_matmul()(two, {.config = {{"CombineParallelMatmul.min_branches", 3}}}).main(),
      two.main());
}

TEST(CombineParallelConv2D, TakesAsMuchOfTheEpilogueAsAllShare) {
  const Value x = image();
  const Value a = add(conv(x, 4), bias());
  const Value b = add(conv(x, 2, 3, 5), weights({2, 1, 1}));
  const auto clipped = [](const Value& y, double high) { return clip(y, number(0), number(high)); };
  expect_results(
      passes::combine_parallel_conv2d(),
      {
          {graph::tuple({relu(a), relu(b), conv(x, 2, 1)}),
           "conv2d add relu split project project conv2d tuple"},
          {graph::tuple({relu(a), sigmoid(b)}), "conv2d add split project relu project sigmoid tuple"},
          {graph::tuple({relu(a), relu(b), b}), "conv2d add split project relu project relu tuple"},
          {graph::tuple({clipped(a, 1), clipped(b, 1)}), "conv2d add clip split project project tuple"},
          {graph::tuple({clipped(a, 1), clipped(b, 2)}), "conv2d add split project clip project clip tuple"},
          {graph::tuple({subtract(a, bias()), subtract(number(1), b)}),
           "conv2d add split project subtract project subtract tuple"},
      });
}

TEST(CombineParallelConv2D, LeavesTheRest) {
  const Value x = image();
  const auto grouped = [&](unsigned seed) { return ops::conv(x, weights({4, 2, 1, 1}, seed), window(), 2); };
  expect_unchanged(passes::combine_parallel_conv2d(),
                   {
                       add(grouped(1), grouped(2)),
                       add(conv(x, 2, 1), conv(x, 2, 3)),
                       graph::tuple({conv(x, 2, 1), ops::conv(x, weights({2, 4, 1, 1}), window(0, 2), 1)}),
                   });
}

}  // namespace
}  // namespace onefold::test
