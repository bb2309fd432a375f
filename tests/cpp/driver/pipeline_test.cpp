#include "driver/pipeline.h"

#include <gmock/gmock.h>

#include "base/error.h"
#include "support/random_graph.h"

namespace onefold::test {
namespace {

using namespace ops;
using test::conv;
using testing::HasSubstr;
using testing::ThrowsMessage;

FunctionPtr optimised(const FunctionPtr& function, const passes::Context& context = {}) {
  return passes::run_pipeline(driver::default_pipeline(), {.functions = {{"main", function}}}, context)
      .main();
}

std::string kernels(const Value& result, const passes::Context& context = {}) {
  const FunctionPtr before = function_of(result);
  const FunctionPtr after = optimised(before, context);
  expect_same_values(before, after, 1e-4);
  return operators(*after);
}

TEST(Pipeline, OnlyGroupsAtLevelZero) {
  EXPECT_EQ(kernels(relu(multiply(input({2}), number(1))), {.opt_level = 0}), "(multiply) (relu)");
}

TEST(Pipeline, ReadsTheFusionConfig) {
  const Value chain = add(relu(sigmoid(input({2}))), weights({2}));
  EXPECT_EQ(kernels(chain, {.opt_level = 0, .config = {{"FuseOps.level", 2}}}), "(sigmoid relu add)");
  EXPECT_EQ(kernels(chain, {.config = {{"FuseOps.max_depth", 2}}}), "(sigmoid relu) (add)");
  EXPECT_EQ(optimised(function_of(chain), {.config = {{"FuseOps.link_params", 1}}})->result->inputs.size(),
            1);
  for (const char* key : {"FuseOps.level", "FuseOps.max_depth", "FuseOps.link_params"}) {
    EXPECT_THAT([&] { kernels(chain, {.config = {{key, -2}}}); },
                ThrowsMessage<InvalidInput>(HasSubstr(key)));
  }
}

TEST(Pipeline, GivesEachConvolutionOfAResidualBlockOneKernel) {
  const auto layer = [](const Value& x, unsigned seed) {
    const Value vector = weights({16}, seed);
    return batch_norm(conv(x, 16, 3, seed), vector, vector, vector, tensor({16}, {2, 3}), 1, 1e-5);
  };
  const Value x = relu(layer(input({1, 3, 2, 2}), 1));
  const Value y = relu(add(layer(relu(layer(x, 2)), 3), x));
  EXPECT_EQ(kernels(reshape(reduce(kMean, y, {2, 3}, true), {1, 16})),
            "(transpose pad) (conv2d add relu) (conv2d add relu) (conv2d add add relu) (mean reshape)");
}

TEST(Pipeline, LeavesNothingBetweenTheKernelsOfATransformerLayer) {
  const sym::Expr n = sym::symbol("n");
  const Value x = input({2, n, 8});
  const auto dense = [&](const Value& from, int64_t width) {
    const Value product = matmul(reshape(from, {n * 2, 8}), transpose(weights({width, 8}), {1, 0}));
    return reshape(add(product, weights({width})), {2, n, width});
  };
  const Value parts = split(dense(x, 24), 2, {8, 8, 8});
  const auto heads = [&](int64_t part, const Ints& perm) {
    return transpose(reshape(graph::project(parts, part), {2, n, 2, 4}), perm);
  };
  const Value scores = divide(matmul(heads(0, {0, 2, 1, 3}), heads(1, {0, 2, 3, 1})), number(2));
  const Value mixed = matmul(softmax(add(scores, input({2, 1, 1, n})), {3}), heads(2, {0, 2, 1, 3}));
  const Value sum = add(dense(reshape(transpose(mixed, {0, 2, 1, 3}), {2, n, 8}), 8), x);
  EXPECT_EQ(kernels(layer_norm(sum, weights({8}), weights({8}), 2, 1e-5)),
            "(matmul add) (strided_slice reshape transpose strided_slice reshape transpose "
            "strided_slice reshape transpose attention transpose reshape) (matmul add add) (layer_norm)");
}

TEST(Pipeline, KeepsValuesAtEachLevel) {
  for (unsigned seed = 1000; seed < 1120; ++seed) {
    SCOPED_TRACE(seed);
    const FunctionPtr before = RandomGraph(seed).build(16);
    expect_same_values(before, optimised(before, {.opt_level = static_cast<int>(seed % 4)}), 1e-4);
  }
}

}  // namespace
}  // namespace onefold::test
