#include "passes/pass.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"

namespace onefold::passes {
namespace {

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 0; j < b.size(); ++j) {
      const size_t replaced = diagonal + (letter == b[j] ? 0 : 1);
      diagonal = row[j + 1];
      row[j + 1] = std::min({replaced, row[j] + 1, row[j + 1] + 1});
    }
  }
  return row.back();
}

[[noreturn]] void fail_unknown(std::string_view what, const std::string& name,
                               const std::vector<std::string>& known) {
  if (known.empty()) throw InvalidInput("unknown {} '{}'", what, name);
  const auto nearest = std::ranges::min_element(
      known, {}, [&](const std::string& other) { return edit_distance(name, other); });
  throw InvalidInput("unknown {} '{}'; did you mean '{}'?", what, name, *nearest);
}

void complete_config(const std::vector<Pass>& pipeline, std::map<std::string, int64_t>& config) {
  std::vector<std::string> keys;
  for (const Pass& pass : pipeline) {
    for (const auto& [key, fallback] : pass.config) {
      keys.push_back(key);
      config.try_emplace(key, fallback);
    }
  }
  for (const auto& [key, value] : config) {
    if (std::ranges::find(keys, key) == keys.end()) fail_unknown("config key", key, keys);
  }
}

}  // namespace

Pass function_pass(std::string name, int level, FunctionRewrite rewrite) {
  auto run = [rewrite = std::move(rewrite)](graph::Module module, const Context& context) {
    for (auto& [key, function] : module.functions) function = rewrite(function, context);
    return module;
  };
  return {.name = std::move(name), .level = level, .run = std::move(run)};
}

const Pass& find_pass(const std::vector<Pass>& passes, const std::string& name) {
  std::vector<std::string> names;
  for (const Pass& pass : passes) {
    if (pass.name == name) return pass;
    names.push_back(pass.name);
  }
  fail_unknown("pass", name, names);
}

graph::Module run_pipeline(const std::vector<Pass>& pipeline, graph::Module module, Context context) {
  complete_config(pipeline, context.config);
  for (const std::string& name : context.disabled) {
    if (find_pass(pipeline, name).level == 0)
      throw InvalidInput("the pass '{}' is required, and cannot be disabled", name);
  }
  for (const Pass& pass : pipeline) {
    const bool disabled = std::ranges::find(context.disabled, pass.name) != context.disabled.end();
    if (disabled || pass.level > context.opt_level) continue;
    try {
      module = pass.run(module, context);
    } catch (InternalError& error) {
      error.add_context(pass.name);
      throw;
    }
    for (const auto& instrument : context.instruments) instrument(pass, module);
  }
  return module;
}

}  // namespace onefold::passes
