#include "passes.h"

#include "base/error.h"
#include "driver/compile.h"
#include "driver/pipeline.h"
#include "gil.h"
#include "passes/standard.h"

namespace onefold::python {
namespace {

using graph::Module;
using passes::Context;
using passes::Pass;
using Names = std::vector<std::string>;
using Settings = std::map<std::string, passes::Setting>;

int as_level(int64_t level, int highest) {
  if (level < 0 || level > highest)
    throw InvalidInput("the level must be from 0 to {}, not {}", highest, level);
  return static_cast<int>(level);
}

passes::Instrument instrument_of(const Callback& before, const Callback& after) {
  return {[before](const Pass& pass, const Module& module) { before.call<void>(pass.name, module); },
          [after](const Pass& pass, const Module& module, double seconds) {
            after.call<void>(pass.name, module, seconds);
          }};
}

Pass make_pass(std::string name, int64_t level, std::string summary, const Settings& config,
               const Callback& run) {
  if (name.empty()) throw InvalidInput("a pass needs a name");
  Pass pass{.name = std::move(name),
            .level = as_level(level, passes::kOnRequest),
            .run = [run](const Module& module,
                         const Context& context) { return run.call<Module>(module, context); },
            .summary = std::move(summary)};
  for (const auto& [key, fallback] : config) pass.config.push_back({pass.name + "." + key, fallback});
  return pass;
}

Pass sequential(std::vector<Pass> steps, std::string name, int64_t level) {
  return passes::sequential(std::move(steps), std::move(name), as_level(level, passes::kOnRequest));
}

nb::object describe_pass(const Pass& pass) {
  Settings config;
  for (const passes::ConfigKey& key : pass.config) config.emplace(key.name, key.fallback);
  return tuple_of(pass.name, int64_t{pass.level}, pass.summary, config);
}

Pass with_config(Pass pass, const Settings& config) {
  Context given;
  for (const auto& [key, value] : config) given.config.emplace(pass.name + "." + key, value);
  passes::check_context(given, {{.config = pass.config}});
  for (passes::ConfigKey& key : pass.config) {
    if (given.config.contains(key.name)) key.fallback = key.accept(given.config.at(key.name));
  }
  return pass;
}

Module run_pass(const Pass& pass, const Module& module, const Context& context, std::vector<Pass> known) {
  const WithoutGil released;
  known.push_back(pass);
  known.insert(known.end(), driver::all_passes().begin(), driver::all_passes().end());
  passes::check_context(context, known);
  return pass(module, context);
}

Pass fuse_ops_by_pattern(std::optional<pattern::Table> table, bool bind_constants, bool annotate_codegen) {
  return passes::fuse_ops_by_pattern(std::move(table), bind_constants, annotate_codegen);
}

}  // namespace

passes::Setting Convert<passes::Setting>::from(nb::handle object) {
  if (nb::isinstance<nb::bool_>(object)) return from_python<bool>(object);
  if (nb::isinstance<nb::str>(object)) return from_text(object);
  if (PyIndex_Check(object.ptr()) != 0) return from_python<int64_t>(object);
  if (PyNumber_Check(object.ptr()) == 0) fail_type("a flag, a number or a string", object);
  return from_python<double>(object);
}

nb::object Convert<passes::Setting>::to(const passes::Setting& value) {
  return std::visit([](const auto& alternative) { return to_python(alternative); }, value);
}

Context Convert<Context>::from(nb::handle object) {
  Context context{.opt_level = as_level(from_python<int64_t>(object[0]), passes::kTopLevel),
                  .target = driver::resolve_target(from_python<std::string>(object[1])),
                  .config = from_python<Settings>(object[2]),
                  .disabled = from_python<Names>(object[3]),
                  .required = from_python<Names>(object[4])};
  for (const nb::object& hooks : items_of(object[5]))
    context.instruments.push_back(instrument_of(Callback(hooks[0]), Callback(hooks[1])));
  return context;
}

nb::object Convert<Context>::to(const Context& value) {
  return tuple_of(int64_t{value.opt_level}, value.target.name, value.config, value.disabled, value.required);
}

void define_passes(nb::module_& module) {
  def(module, "all_passes", +[] { return driver::all_passes(); });
  def(module, "find_pass", +[](const std::string& name) { return driver::find_pass(name); });
  def(module, "default_pipeline", +[] { return driver::default_pipeline(); });
  def(module, "make_pass", make_pass);
  def(module, "sequential", sequential);
  def(module, "describe_pass", describe_pass);
  def(module, "with_config", with_config);
  def(module, "check_context", +[](const Context&) {});
  def(module, "run_pass", run_pass);
  def(
      module, "bind_params",
      +[](std::map<std::string, Tensor> values) { return passes::bind_params(std::move(values)); });
  def(module, "convert_layout", passes::convert_layout);
  def(module, "fuse_ops_by_pattern", fuse_ops_by_pattern);
}

}  // namespace onefold::python
