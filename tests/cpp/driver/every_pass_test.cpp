// What holds of each pass that has a name, on any graph.
#include <set>

#include "driver/pipeline.h"
#include "graph/equal.h"
#include "offload/backend.h"
#include "pattern/registry.h"
#include "support/random_graph.h"
#include "support/random_layers.h"

namespace onefold::test {
namespace {

class EveryPass : public testing::TestWithParam<std::string> {
 protected:
  static void SetUpTestSuite() {
    using pattern::any;
    const pattern::Pattern layer =
        pattern::either({pattern::call(ops::kConv2d), pattern::call(ops::kMatmul)});
    const pattern::Pattern biased = pattern::optional(ops::elementwise_op(scalar::Op::kAdd), layer, {any()});
    pattern::register_patterns({{"every_pass.layer", pattern::optional(ops::kRelu, biased)}});
    offload::register_backend({.name = "every_pass",
                               .generate = [](const FunctionPtr&) { return graph::ExternalCode(); },
                               .runtime = {[](const runtime::StoredRegion&) { return runtime::Runner(); }}});
  }
  static void TearDownTestSuite() {
    pattern::unregister_patterns("every_pass.");
    offload::unregister_backend("every_pass");
  }

  const passes::Context context{.target = driver::pass_context({}).target,
                                .config = {{"ConvertLayout.layouts", "conv1d=NWC,conv2d=NHWC"},
                                           {"AnnotateTarget.backend", "every_pass"},
                                           {"AnnotateTarget.operators", "add,relu,split"}}};
};

FunctionPtr random_function(unsigned seed) {
  return seed % 3 == 0 ? RandomGraph(seed).build(12) : RandomLayers(seed).build(10);
}

TEST_P(EveryPass, KeepsValuesAndFormAndLeavesItsArgument) {
  const passes::Pass& pass = driver::find_pass(GetParam());
  const double tolerance = pass.name == "FastMathTransform" ? 2e-3 : 1e-4;
  int changed = 0;
  for (unsigned seed = 0; seed < 90; ++seed) {
    SCOPED_TRACE(seed);
    const FunctionPtr original = random_function(seed);
    graph::Module argument{.functions = {{"main", original}}};
    // Half of the graphs have been through other passes first.
    std::mt19937 random(seed);
    for (unsigned n = 0; n < seed / 45 * 3; ++n)
      argument = driver::all_passes()[random() % driver::all_passes().size()](argument, context);
    const std::string text = graph::to_string(argument);

    const graph::Module result = pass(argument, context);
    ASSERT_EQ(graph::to_string(argument), text);
    ASSERT_EQ(result.main()->result->type, original->result->type);
    graph::verify(result);
    // RunCodegen puts each region in the place of its call.
    expect_same_values(original, driver::find_pass("RunCodegen")(result, context).main(), tolerance);
    changed += graph::structural_equal(result, argument) ? 0 : 1;
  }
  // These are tested on graphs that are sure to give them work.
  const std::set<std::string> busy{"BackwardFoldScaleAxis", "CanonicalizeCast",      "CanonicalizeOps",
                                   "CombineParallelConv2D", "CombineParallelMatmul", "ConvertLayout",
                                   "FastMathTransform",     "FoldScaleAxis",         "ForwardFoldScaleAxis",
                                   "FuseOpsByPattern",      "SimplifyInference"};
  if (busy.contains(pass.name)) EXPECT_GE(changed, 5);
}

std::vector<std::string> pass_names() {
  std::vector<std::string> names;
  for (const passes::Pass& pass : driver::all_passes()) names.push_back(pass.name);
  return names;
}

INSTANTIATE_TEST_SUITE_P(Passes, EveryPass, testing::ValuesIn(pass_names()),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace onefold::test
