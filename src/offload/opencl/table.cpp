#include "offload/opencl/opencl.h"
#include "offload/passes.h"
#include "ops/loop_function.h"
#include "passes/regions.h"

namespace onefold::offload::opencl {

Backend backend() {
  const auto has_kernel = [](const graph::Value& node) {
    return passes::can_be_claimed(node) && ops::has_loops(node);
  };
  // Bare operators, unlike composites, are fused with their neighbours.
  return {.name = "opencl",
          .table = {{"opencl.operator", pattern::call_if(has_kernel)}},
          .pipeline = {annotate_target("opencl"), partition_graph()},
          .cacheable = true,
          .generate = generate,
          .runtime = {load},
          .missing_to_run = missing_device};
}

}  // namespace onefold::offload::opencl
