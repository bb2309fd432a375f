// What holds of any graph's groups.
#include "fusion/grouping.h"
#include "fusion/partition.h"
#include "graph/equal.h"
#include "support/random_graph.h"

namespace onefold::test {
namespace {

void expect_kernel_form(const graph::Function& group, int64_t max_depth) {
  const auto is_core = [](const Value& node) { return fusion::is_core(*node); };
  EXPECT_LE(std::ranges::count_if(group.nodes, is_core), 1);
  EXPECT_LE(std::ssize(group.nodes) - count(group, graph::kConstant), max_depth);
  for (const Value& param : group.params) EXPECT_TRUE(param->type.is_tensor());
  for (const Value& node : group.nodes) {
    if (is_core(node)) EXPECT_EQ(sym::product(node->shape()), sym::product(group.result->shape()));
    if (node->op->kind != graph::OpKind::kAnchor) continue;
    for (const Value& operand : node->inputs) EXPECT_TRUE(operand->is(graph::kParameter));
  }
}

TEST(FuseOps, KeepsValuesAndMakesOnlyKernels) {
  for (unsigned seed = 0; seed < 150; ++seed) {
    SCOPED_TRACE(seed);
    const FunctionPtr before = RandomGraph(seed).build(16);
    const fusion::FuseOptions options{.level = seed % 3 == 0 ? 2 : 3, .max_depth = seed % 5 == 0 ? 3 : 256};
    const FunctionPtr after = fusion::fuse_ops(before, options);
    expect_same_values(before, after);
    for (const Value& node : after->nodes) {
      if (const graph::Function* group = fusion::group_of(node)) {
        expect_kernel_form(*group, options.max_depth);
      } else {
        EXPECT_TRUE(node->is(graph::kConstant) || node->is(graph::kTuple) || node->is(graph::kProject));
      }
    }
    if (count(*before, ops::kStopFusion) == 0)
      EXPECT_TRUE(graph::structural_equal(*fusion::defuse_ops(after), *before));
  }
}

TEST(FuseOps, TakesALongChainWhoseEveryLinkIsAnOutput) {
  constexpr int kLength = 20000;
  Values links{input({2})};
  for (int i = 0; i < kLength; ++i) links.push_back(exps(links.back(), 2));
  EXPECT_EQ(count(*fusion::fuse_ops(function_of(graph::tuple(links))), graph::kCall), kLength);
}

}  // namespace
}  // namespace onefold::test
