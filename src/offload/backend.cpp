#include "offload/backend.h"

#include <algorithm>
#include <mutex>

#include "base/error.h"
#include "base/spelling.h"
#include "offload/ccompiler/ccompiler.h"
#include "offload/clml/clml.h"
#include "offload/dnnl/dnnl.h"
#include "offload/opencl/opencl.h"
#include "offload/tensorrt/tensorrt.h"
#include "ops/registry.h"

namespace onefold::offload {
namespace {

struct Registry {
  std::mutex mutex;
  std::vector<BackendPtr> backends;
  std::ptrdiff_t built_in = 0;

  Registry() {
    for (const auto make :
         {ccompiler::backend, clml::backend, dnnl::backend, opencl::backend, tensorrt::backend})
      backends.push_back(std::make_shared<const Backend>(make()));
    built_in = std::ssize(backends);
  }

  auto find(const std::string& name) { return std::ranges::find(backends, name, &Backend::name); }

  // The caller drops the result once it has let go of the mutex, since that may need Python's lock.
  BackendPtr take_users(const std::string& name) {
    const auto found = find(name);
    if (name == "cpu" || found - backends.begin() < built_in)
      throw InvalidInput("'{}' is the name of a back end of Onefold's own", name);
    if (found == backends.end()) return nullptr;
    BackendPtr old = *found;
    backends.erase(found);
    return old;
  }
};

// Never destroyed: a back end may hold objects of an interpreter that has ended by then.
Registry& registry() {
  static auto* const instance = new Registry();
  return *instance;
}

runtime::BackendRuntime find_runtime(const std::string& name) {
  const std::vector<BackendPtr> backends = all_backends();
  const auto found = std::ranges::find(backends, name, &Backend::name);
  if (found == backends.end())
    throw Unsupported("the model needs the back end '{}': register it before loading the model", name);
  if (const std::string lack = (*found)->missing_to_run ? (*found)->missing_to_run() : ""; !lack.empty())
    throw Unsupported("the back end '{}' cannot run here: {}", name, lack);
  return (*found)->runtime;
}

// Any program that can compile for a back end can also run what it compiled.
// NOLINTNEXTLINE(cert-err58-cpp): it only stores a pointer
[[maybe_unused]] const bool kRuntimeIsTold = (runtime::set_backend_finder(find_runtime), true);

void validate(const Backend& backend) {
  const std::string& name = backend.name;
  if (!is_identifier(name))
    throw InvalidInput("'{}' cannot name a back end: use letters, digits and '_'", name);
  if (!backend.generate || !backend.runtime.load)
    throw InvalidInput("the back end '{}' needs a function that compiles, and one that loads", name);
  if (!backend.table.empty() && !backend.operators.empty())
    throw InvalidInput("the back end '{}' has both a table and a list of operators; give one", name);
  for (const pattern::Entry& entry : backend.table) {
    if (pattern::backend_of(entry.name) != name)
      throw InvalidInput("the entry '{}' must be named '{}.something'", entry.name, name);
  }
  for (const std::string& op : backend.operators) ops::get_op(op);
}

std::string type_text(const Tensor& tensor) {
  return fmt::format("{}{}", name(tensor.dtype()), to_string(tensor.shape()));
}

}  // namespace

std::vector<BackendPtr> all_backends() {
  const std::scoped_lock lock(registry().mutex);
  return registry().backends;
}

BackendPtr find_backend(const std::string& name) {
  std::string names;
  for (const BackendPtr& backend : all_backends()) {
    if (backend->name == name) return backend;
    names += (names.empty() ? "" : ", ") + backend->name;
  }
  throw InvalidInput("there is no back end '{}'; there are {}", name, names);
}

std::string missing(const Backend& backend) {
  const std::string lack = backend.missing_to_generate ? backend.missing_to_generate() : "";
  return lack.empty() && backend.missing_to_run ? backend.missing_to_run() : lack;
}

void register_backend(Backend backend) {
  validate(backend);
  BackendPtr old;
  const std::scoped_lock lock(registry().mutex);
  old = registry().take_users(backend.name);
  registry().backends.push_back(std::make_shared<const Backend>(std::move(backend)));
}

void unregister_backend(const std::string& name) {
  BackendPtr old;
  const std::scoped_lock lock(registry().mutex);
  old = registry().take_users(name);
}

void supply_runtime(const std::string& name, runtime::BackendRuntime runtime,
                    std::function<std::string()> missing_to_run) {
  Backend backend = *find_backend(name);
  backend.runtime = std::move(runtime);
  backend.missing_to_run = std::move(missing_to_run);
  const std::scoped_lock lock(registry().mutex);
  *registry().find(name) = std::make_shared<const Backend>(std::move(backend));
}

runtime::Runner copying_runner(Compute compute) {
  return [compute = std::move(compute)](const runtime::RegionCall& call) {
    const std::vector<Tensor> results = compute(call.inputs);
    if (results.size() != call.outputs.size())
      throw InvalidInput("the back end gave {} results, not {}", results.size(), call.outputs.size());
    for (size_t i = 0; i < results.size(); ++i) {
      const Tensor& output = call.outputs[i];
      if (results[i].dtype() != output.dtype() || results[i].shape() != output.shape())
        throw InvalidInput("the back end's result {} is {}, not {}", i, type_text(results[i]),
                           type_text(output));
      std::ranges::copy(results[i].bytes().view(), reinterpret_cast<char*>(output.bytes().mutable_data()));
    }
  };
}

}  // namespace onefold::offload
