// Joins a region's kernels into one program, and plans the device's memory.
#include <unordered_map>

#include "base/archive.h"
#include "offload/opencl/emit.h"
#include "offload/opencl/lower.h"
#include "offload/opencl/opencl.h"
#include "offload/opencl/recipe.h"
#include "offload/tables.h"
#include "plan/arena.h"

namespace onefold::offload::opencl {
namespace {

// Where each input and each launch's result lies, and how large those storages are.
std::unordered_map<Value, int64_t> plan_storage(const Values& inputs, const kernels::Lowered& lowered,
                                                sym::Exprs& bytes) {
  std::vector<plan::Lifetime> lifetimes;
  std::unordered_map<Value, int64_t> numbers;
  size_t time = 0;
  const auto add = [&](const Value& value) {
    numbers[value] = std::ssize(lifetimes);
    lifetimes.push_back({sym::product(value->shape()) * byte_size(value->dtype()), time, time});
  };
  const auto use = [&](const Value& value) {
    if (numbers.contains(value)) lifetimes[numbers[value]].last = time;
  };
  for (const Value& input : inputs) add(input);
  for (const kernels::Launch& launch : lowered.launches) {
    ++time;
    for (const Value& buffer : launch.kernel.buffers) use(buffer);
    add(launch.result);
  }
  for (const Value& output : lowered.outputs) use(output);

  const plan::Arena arena = plan::plan_arena(lifetimes);
  for (const sym::Exprs& tenants : arena.slots) bytes.push_back(plan::slot_bytes(tenants));
  for (auto& [value, number] : numbers) number = static_cast<int64_t>(arena.slot_of[number]);
  return numbers;
}

}  // namespace

graph::ExternalCode generate(const graph::FunctionPtr& region) {
  const kernels::Lowered lowered = lower(region);
  graph::ExternalCode code;
  SizeList sizes(code);
  sym::Exprs storage_bytes;
  std::unordered_map<Value, int64_t> buffers = plan_storage(region->params, lowered, storage_bytes);
  const auto buffers_of = [&](const Values& values) {
    Ints numbers;
    for (const Value& value : values) {
      const auto [entry, is_new] = buffers.try_emplace(value, ~std::ssize(code.constants));
      if (is_new) code.constants.push_back(value->attrs.get<Tensor>("value"));
      numbers.push_back(entry->second);
    }
    return numbers;
  };

  Recipe recipe{.source = prelude(),
                .storages = sizes.add(storage_bytes),
                .inputs = buffers_of(region->params),
                .outputs = buffers_of(lowered.outputs)};
  // A device's compiler is slow, so launches with the same loops share one kernel.
  std::unordered_map<std::string, std::string> names;
  for (const kernels::Launch& launch : lowered.launches) {
    const loop::Function& function = launch.kernel.function;
    if (function.task_count() == 0) continue;
    const auto [entry, is_new] =
        names.try_emplace(loop::to_string(function), fmt::format("kernel_{}", names.size()));
    if (is_new) recipe.source += emit_kernel(function, entry->second);
    recipe.launches.push_back({entry->second, sizes.add(function.task_count()),
                               buffers_of(launch.kernel.buffers), sizes.add(function.symbols)});
  }
  code.code = to_archive(recipe);
  return code;
}

}  // namespace onefold::offload::opencl
