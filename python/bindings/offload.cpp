// Back ends, and the passes that give them their regions.
#include "base/error.h"
#include "gil.h"
#include "offload/clml/clml.h"
#include "offload/passes.h"
#include "passes.h"

namespace onefold::python {

template <>
struct Convert<graph::ExternalCode> {
  static graph::ExternalCode from(nb::handle object) {
    const auto code = nb::cast<nb::bytes>(object[0]);
    return {{code.c_str(), code.size()}, from_python<std::vector<Tensor>>(object[1])};
  }
};

template <>
struct Convert<runtime::StoredRegion> {
  static nb::object to(const runtime::StoredRegion& region) {
    return nb::make_tuple(nb::bytes(region.code.data(), region.code.size()), to_python(region.constants));
  }
};

template <>
struct Convert<runtime::Runner> {
  static runtime::Runner from(nb::handle object) {
    return offload::copying_runner(
        [kept = keep(nb::borrow(object)), run = Callback(object)](const std::vector<Tensor>& inputs) {
          return run.call<std::vector<Tensor>>(inputs);
        });
  }
};

namespace {

using Names = std::vector<std::string>;

runtime::BackendRuntime runtime_of(const Callback& load) {
  return {[load](const runtime::StoredRegion& region) { return load.call<runtime::Runner>(region); }};
}

std::function<std::string()> question_of(const Callback& missing) {
  return [missing] { return missing.call<std::string>(); };
}

void register_backend(std::string name, pattern::Table table, Names operators, const Callback& generate,
                      const Callback& load, const Callback& missing) {
  offload::register_backend({.name = std::move(name),
                             .table = std::move(table),
                             .operators = std::move(operators),
                             .generate =
                                 [generate](const graph::FunctionPtr& region) {
                                   return generate.call<graph::ExternalCode>(region);
                                 },
                             .runtime = runtime_of(load),
                             .missing_to_run = question_of(missing)});
}

void supply_runtime(const std::string& name, const Callback& load, const Callback& missing) {
  offload::supply_runtime(name, runtime_of(load), question_of(missing));
}

Names backend_names() {
  Names names;
  for (const offload::BackendPtr& backend : offload::all_backends()) names.push_back(backend->name);
  return names;
}

std::string missing(const std::string& name) {
  const WithoutGil released;
  return offload::missing(*offload::find_backend(name));
}

}  // namespace

void define_offload(nb::module_& module) {
  def(module, "register_backend", register_backend);
  def(module, "unregister_backend", offload::unregister_backend);
  def(module, "supply_runtime", supply_runtime);
  def(module, "backend_names", backend_names);
  def(module, "backend_missing", missing);
  def(module, "backend_table", +[](const std::string& name) { return offload::find_backend(name)->table; });
  def(module, "annotate_target", offload::annotate_target);
  def(module, "clml_sdk_version", offload::clml::sdk_version);
  def(module, "inline_composites", graph::inline_composites);
}

}  // namespace onefold::python
