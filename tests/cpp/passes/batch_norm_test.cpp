// FoldBatchnormToConv2D and SimplifyInference.
#include "passes/rule_examples.h"

namespace onefold::test {
namespace {

using namespace ops;

constexpr double kRounding = 1e-5;

Value normalized(const Value& x, unsigned seed = 1, int64_t axis = 1) {
  const Ints size{x->shape()[axis].offset()};
  return batch_norm(x, weights(size, seed), weights(size, seed + 1), weights(size, seed + 2),
                    tensor(size, {0.5, 2}), axis, 1e-3);
}

TEST(FoldBatchnormToConv2D, FoldsScalesAndShiftsByChannel) {
  const Value x = input({1, 2, 3, 3});
  const Value c = test::conv(x, 3);
  const Value biased = add(weights({3, 1, 1}, 5), c);
  ops::Window last = window(1);
  last.channels_last = true;
  const Value sharing = ops::conv(relu(x), c->inputs[1], window(), 1);
  expect_examples(
      passes::fold_batchnorm_rules(),
      {
          {normalized(c), "conv2d add", kRounding},
          {normalized(biased), "conv2d add", kRounding},
          {add(multiply(normalized(biased), weights({1, 3, 1, 1}, 6)), weights({3, 1, 1}, 7)), "conv2d add",
           kRounding},
          {multiply(tensor({1}, {0.1}), c), "conv2d", kRounding},
          {normalized(ops::conv(x, weights({4, 1, 2, 2}), window(), 2)), "conv2d add", kRounding},
          {normalized(ops::conv(x, weights({2, 3, 3, 3}), last, 1), 1, 3), "conv2d add", kRounding},
          {graph::tuple({normalized(c), normalized(sharing, 9)}), "conv2d add relu conv2d add tuple",
           kRounding},
      });
}

TEST(FoldBatchnormToConv2D, LeavesTheRest) {
  const Value x = input({1, 2, 3, 3});
  const Value c = test::conv(x, 3);
  const Value biased = add(c, weights({3, 1, 1}));
  expect_untouched(passes::fold_batchnorm_rules(),
                   {
                       graph::tuple({normalized(c), c}),
                       graph::tuple({normalized(biased), biased}),
                       normalized(c, 1, 2),
                       normalized(add(c, weights({3}))),
                       normalized(ops::conv(x, input({3, 2, 1, 1}), window(), 1)),
                       multiply(c, weights({3})),
                       multiply(c, weights({1, 1, 3, 1, 1})),
                       multiply(c, number(HUGE_VAL)),
                   });
}

TEST(SimplifyInference, TurnsBatchNormIntoAScaleAndAShift) {
  for (const Value& result : {normalized(input({2, 3})), normalized(input({2, 3, 4}))}) {
    const FunctionPtr before = function_of(result);
    const FunctionPtr after =
        run_pass(passes::fold_constant(), run_pass(passes::simplify_inference(), before));
    EXPECT_EQ(operators(*after), "multiply add");
    expect_same_values(before, after, kRounding);
  }
}

TEST(SimplifyInference, AddsNoRoundingToSixteenBits) {
  expect_untouched(passes::simplify_inference_rules(), {normalized(input({2, 3}, DType::kF16))});
}

}  // namespace
}  // namespace onefold::test
