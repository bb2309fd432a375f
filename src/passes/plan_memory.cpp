// PlanMemory. Writes the plan of plan/storage.h into the module.
#include "ops/annotation.h"
#include "passes/standard.h"
#include "plan/storage.h"

namespace onefold::passes {
namespace {

using graph::FunctionPtr;
using graph::Value;

FunctionPtr with_plan(const FunctionPtr& given, const Context& /*context*/) {
  const FunctionPtr function = graph::transform(given, [](const Value&, const Value& node) {
    return node->is(ops::kInStorage) ? node->inputs[0] : node;
  });
  const plan::StoragePlan plan = plan::plan_storage(*function);
  const FunctionPtr marked = graph::transform(function, [&](const Value& old, const Value& node) {
    const auto found = plan.placements.find(old.get());
    return found == plan.placements.end()
               ? node
               : ops::in_storage(node, found->second.storages, found->second.device);
  });
  return graph::make_function(marked->params, marked->result, marked->attrs.with("storage_bytes", plan.bytes),
                              marked->checks);
}

}  // namespace

Pass plan_memory() { return function_pass("PlanMemory", 0, with_plan); }

}  // namespace onefold::passes
