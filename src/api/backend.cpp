// Users' back ends.
#include "offload/backend.h"

// Last: see its opening comment.
#include "api/bridge.h"

namespace onefold::inline v1 {
namespace {

std::vector<Tensor> public_tensors(const std::vector<inner::Tensor>& tensors) {
  std::vector<Tensor> result;
  result.reserve(tensors.size());
  for (const inner::Tensor& tensor : tensors) result.push_back(public_tensor(tensor));
  return result;
}

pattern::Entry inner_entry(const Entry& entry) {
  pattern::Entry result{entry.name, held<pattern::Pattern>(entry.pattern)};
  for (const auto& [what, check] : entry.needs) {
    result.requirements.push_back(
        {what, [check](const pattern::Match& found) { return check(public_match(found)); }});
  }
  return result;
}

}  // namespace

void register_backend(const Backend& backend) {
  offload::Backend made{
      .name = backend.name, .operators = backend.operators, .missing_to_run = backend.missing};
  for (const Entry& entry : backend.table) made.table.push_back(inner_entry(entry));
  if (backend.compile) {
    made.generate = [compile = backend.compile](const graph::FunctionPtr& region) {
      const graph::FunctionPtr flat = graph::inline_composites(region);
      const graph::FunctionPtr main = graph::make_function(flat->params, flat->result, {}, flat->checks);
      Backend::Code code = compile(wrap<Module>(graph::Module{.functions = {{"main", main}}}));
      return graph::ExternalCode{std::move(code.bytes), all_held<inner::Tensor>(code.constants)};
    };
  }
  if (backend.load) {
    made.runtime.load = [load = backend.load](const runtime::StoredRegion& region) {
      return offload::copying_runner(
          [run = load({std::string(region.code), public_tensors(region.constants)})](
              const std::vector<inner::Tensor>& inputs) {
            return all_held<inner::Tensor>(run(public_tensors(inputs)));
          });
    };
  }
  guarded([&] { offload::register_backend(std::move(made)); });
}

std::vector<std::string> available_backends() {
  std::vector<std::string> names;
  for (const offload::BackendPtr& backend : offload::all_backends()) {
    if (offload::missing(*backend).empty()) names.push_back(backend->name);
  }
  return names;
}

}  // namespace onefold::inline v1
