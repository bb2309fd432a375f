// What holds of any graph, after any passes.
#include "passes/rule_examples.h"
#include "support/random_graph.h"

namespace onefold::test {
namespace {

TEST(Passes, KeepValuesInAnyOrder) {
  const std::vector<passes::Pass> all{passes::simplify_expr(),
                                      passes::fold_constant(),
                                      passes::eliminate_common_subexpr(),
                                      passes::raise_operators(),
                                      passes::fold_batchnorm_to_conv2d(),
                                      passes::simplify_inference(),
                                      passes::alter_op_layout()};
  for (unsigned seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    std::vector<passes::Pass> order = all;
    std::ranges::shuffle(order, std::mt19937(seed));
    const FunctionPtr before = RandomGraph(seed).build(16);
    FunctionPtr after = before;
    for (const passes::Pass& pass : order) {
      after = run_pass(pass, after);
      ASSERT_EQ(after->result->type, before->result->type) << pass.name;
    }
    expect_same_values(before, after, 1e-4);
  }
}

}  // namespace
}  // namespace onefold::test
