// Offload: what --offload runs.
#include <algorithm>

#include "offload/passes.h"
#include "passes/standard.h"

namespace onefold::offload {
namespace {

// The steps' arguments are the back end's, so the user's settings for those passes do not reach them.
graph::Module run_steps(const std::vector<passes::Pass>& steps, graph::Module module,
                        passes::Context context) {
  context.instruments.clear();
  std::erase_if(context.config, [&](const auto& setting) {
    return std::ranges::any_of(
        steps, [&](const passes::Pass& step) { return setting.first.starts_with(step.name + "."); });
  });
  for (const passes::Pass& step : steps) module = step(module, context);
  return module;
}

}  // namespace

std::vector<passes::Pass> partition(const Backend& backend) {
  if (backend.table.empty()) return {annotate_target(backend.name), partition_graph()};
  return {passes::fuse_ops_by_pattern(backend.table), merge_composite_functions(backend.name)};
}

passes::Pass offload() {
  const auto run = [](graph::Module module, const passes::Context& context) {
    for (const std::string& name : names_in(context.setting<std::string>(kBackendsKey))) {
      const BackendPtr backend = find_backend(name);
      std::vector<passes::Pass> steps = backend->pipeline.empty() ? partition(*backend) : backend->pipeline;
      steps.push_back(run_codegen());
      module = run_steps(steps, std::move(module), context);
    }
    return module;
  };
  return {.name = kOffloadPass,
          .run = run,
          .config = {{kBackendsKey, std::string(), "In order of preference, as --offload gives them"}}};
}

passes::Pass in_order(std::string name, std::vector<passes::Pass> steps) {
  return {.name = std::move(name), .run = std::bind_front(run_steps, std::move(steps))};
}

std::vector<std::string> names_in(const std::string& list) {
  std::vector<std::string> names;
  for (size_t start = 0; start < list.size();) {
    const size_t end = std::min(list.find(',', start), list.size());
    names.push_back(list.substr(start, end - start));
    start = end + 1;
  }
  return names;
}

std::string joined(const std::vector<std::string>& names) {
  std::string list;
  for (const std::string& name : names) list += (list.empty() ? "" : ",") + name;
  return list;
}

}  // namespace onefold::offload
