// onefold opt
#include <cstdio>

#include "base/error.h"
#include "commands.h"
#include "console.h"
#include "driver/dump.h"
#include "driver/open.h"
#include "driver/pipeline.h"
#include "driver/source.h"
#include "graph/analysis.h"
#include "graph/print.h"
#include "onnx/export.h"
#include "passes/instruments.h"

namespace onefold::cli {
namespace {

Json pass_json(const passes::Pass& pass) {
  std::vector<Json> keys;
  for (const passes::ConfigKey& key : pass.config) {
    const Json fallback = std::visit([](const auto& value) { return Json(value); }, key.fallback);
    keys.push_back(Json::object({{"key", key.name}, {"default", fallback}, {"summary", key.summary}}));
  }
  const Json level = pass.level > passes::kTopLevel ? Json() : Json(pass.level);
  return Json::object({{"name", pass.name}, {"level", level}, {"summary", pass.summary}, {"config", keys}});
}

void list_passes(bool as_json) {
  std::vector<Json> list;
  for (const passes::Pass& pass : driver::all_passes()) {
    list.push_back(pass_json(pass));
    if (as_json) continue;
    say("{:<26}{}", pass.name, pass.summary);
    for (const passes::ConfigKey& key : pass.config)
      say("{:<26}  {}={}  {}", "", key.name, passes::to_string(key.fallback), key.summary);
  }
  if (as_json) say_json(Json::object({{"passes", list}}));
}

int64_t count_nodes(const graph::Module& module) {
  int64_t count = 0;
  for (const auto& [name, function] : module.functions)
    for_each_node(*function, [&](const graph::Value&) { ++count; });
  return count;
}

// Passes that are asked for by name run whatever the level.
std::vector<passes::Pass> chosen_passes(const Arguments& arguments, passes::Context& context) {
  if (!arguments.passes) return driver::default_pipeline();
  std::vector<passes::Pass> pipeline;
  for (const std::string& name : *arguments.passes) {
    if (name.empty()) continue;
    pipeline.push_back(driver::find_pass(name));
    context.required.push_back(name);
  }
  return pipeline;
}

}  // namespace

Status opt_command(const Arguments& arguments) {
  if (arguments.list_passes) {
    list_passes(arguments.json);
    return Status::kDone;
  }
  const std::string& output = arguments.output;
  if (arguments.external_data && !output.ends_with(".onnx"))
    throw InvalidInput("--external-data needs an output named .onnx");

  passes::Context context = driver::pass_context(arguments.options);
  const std::vector<passes::Pass> pipeline = chosen_passes(arguments, context);
  const graph::Module before = driver::read_module(driver::read_source(arguments.model), arguments.options);
  driver::Dump dump(arguments.options.dump_dir);
  dump.watch(before, context);
  std::vector<Json> ran;
  context.instruments.push_back(passes::time_each([&](const std::string& pass, double seconds) {
    ran.push_back(Json::object({{"name", pass}, {"seconds", seconds}}));
  }));
  const graph::Module after = driver::run_passes(pipeline, before, context);

  Json::Members report{
      {"passes", ran}, {"nodes_before", count_nodes(before)}, {"nodes_after", count_nodes(after)}};
  if (output.empty()) {
    const std::string text = graph::to_string(after);
    report.emplace_back("text", text);
    if (!arguments.json) std::fwrite(text.data(), 1, text.size(), stdout);
  } else {
    const std::optional<std::string> weights = arguments.external_data
                                                   ? onnx::export_model(after, output, true)
                                                   : driver::write_module(after, output);
    report.insert(report.begin(), {{"output", output}, {"weights", weights ? Json(*weights) : Json()}});
    if (!arguments.json) {
      say("Wrote {}{}: {}, from {}.", output, weights ? " and " + *weights : "",
          counted(count_nodes(after), "node"), count_nodes(before));
    }
  }
  if (arguments.json) say_json(Json::object(report));
  return Status::kDone;
}

}  // namespace onefold::cli
