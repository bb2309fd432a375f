#include "driver/verify.h"

#include <gmock/gmock.h>

#include "driver/compile.h"
#include "graph/trace.h"
#include "ops/matmul.h"
#include "support/graphs.h"

namespace onefold::test {
namespace {

using namespace ops;
using testing::ElementsAre;
using testing::HasSubstr;

// Three kernels, of which the second multiplies by `factor`.
Value layers(Value x, double factor) {
  for (const char* name : {"first", "second", "third"}) {
    const graph::OriginScope origin({name});
    x = sigmoid(multiply(matmul(x, weights({8, 8})), number(name == std::string("second") ? factor : 2)));
  }
  return x;
}

graph::Module straight(double factor) {
  return {.functions = {{"main", function_of(layers(input({3, 8}), factor))}}};
}

graph::Module in_a_branch(double factor) {
  const Value x = input({3, 8});
  const auto body = [&] {
    const Value is_small = ops::apply(scalar::Op::kLess, {prim::view(x, {}, {0, 0}), number(100)});
    return graph::if_then_else(is_small, [&] { return layers(x, factor); }, [&] { return Value(x); });
  };
  return {.functions = {{"main", graph::define({x}, body)}}};
}

// Verifies `module`, compiled with the loops that `donor` has in the same places.
driver::Verdict with_loops_of(const graph::Module& donor, const graph::Module& module) {
  std::vector<driver::LoweredStage> stages;
  driver::compile(donor, {}, {.on_assembly = [&](driver::Assembly& assembly) { stages = assembly.stages; }});
  const auto plant = [&](driver::Assembly& assembly) {
    for (size_t i = 0; i < stages.size(); ++i) {
      auto& launches = assembly.stages.at(i).lowered.launches;
      for (size_t n = 0; n < launches.size(); ++n)
        launches[n].kernel.function = stages[i].lowered.launches.at(n).kernel.function;
    }
  };
  return driver::Verifier(module, {}, {.on_assembly = plant}).check(random_inputs(*module.main()), 1);
}

TEST(Verify, NamesAFaultyKernelAndNoPass) {
  for (const auto model : {straight, in_a_branch}) {
    EXPECT_TRUE(with_loops_of(model(3), model(3)).ok());
    const driver::Verdict verdict = with_loops_of(model(3.1), model(3));
    EXPECT_FALSE(verdict.ok());
    EXPECT_TRUE(verdict.first_output.has_value());
    EXPECT_FALSE(verdict.first_pass.has_value());
    const driver::Difference kernel = verdict.first_kernel.value_or(driver::Difference());
    EXPECT_THAT(kernel.nodes, ElementsAre("second"));
    EXPECT_THAT(kernel.message, HasSubstr("kernel matmul_"));
  }
}

}  // namespace
}  // namespace onefold::test
