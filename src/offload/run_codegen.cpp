// RunCodegen.
#include <algorithm>

#include "base/error.h"
#include "graph/control.h"
#include "graph/sizes.h"
#include "graph/specialize.h"
#include "graph/structure.h"
#include "offload/devices.h"
#include "offload/passes.h"
#include "passes/regions.h"

namespace onefold::offload {
namespace {

using graph::FunctionPtr;
using graph::Value;
using graph::Values;

// A region that was written by hand may break the rules that outlining keeps.
void require_region(const graph::Function& region) {
  graph::require_tensor_interface(region);
  for (const Value& node : region.nodes) {
    const bool is_structure =
        node->is(graph::kConstant) || node->is(graph::kTuple) || node->is(graph::kProject);
    if (!is_structure && !passes::can_be_claimed(node))
      throw Unsupported("a region cannot hold {}", describe(*node));
  }
}

FunctionPtr generate(const FunctionPtr& region) {
  const auto& name = region->attrs.get<std::string>(graph::kSymbolKey);
  try {
    const BackendPtr backend = find_backend(region->attrs.get<std::string>(graph::kBackendKey));
    if (const std::string lack = backend->missing_to_generate ? backend->missing_to_generate() : "";
        !lack.empty())
      throw Unsupported("the back end '{}' cannot compile here: {}", backend->name, lack);
    require_region(*region);
    return graph::external_function(*region, backend->generate(region));
  } catch (Error& error) {
    error.add_context(fmt::format("region '{}'", name));
    throw;
  }
}

class Generator {
 public:
  explicit Generator(const graph::Module& module) : module_(module) {}

  FunctionPtr run(const FunctionPtr& function) {
    return graph::transform(function, [&](const Value&, const Value& node) {
      for (size_t i = node->is(graph::kApply) ? 1 : 0; i < node->inputs.size(); ++i) {
        if (region_named_by(node->inputs[i]))
          throw Unsupported("{} takes a region as a value, and a region can only be called", describe(*node));
      }
      const FunctionPtr region = node->is(graph::kApply) ? region_named_by(node->inputs[0]) : nullptr;
      return region ? external_call(region, node->inputs[0], {node->inputs.begin() + 1, node->inputs.end()})
                    : node;
    });
  }

 private:
  FunctionPtr region_named_by(const Value& node) const {
    if (!node->is(graph::kGlobal)) return nullptr;
    const auto found = module_.functions.find(node->attrs.get<std::string>("name"));
    const bool is_region = found != module_.functions.end() && found->second->attrs.has(graph::kBackendKey);
    return is_region ? found->second : nullptr;
  }

  // A plain call has the caller's symbols, so the region is first put in those.
  Value external_call(FunctionPtr region, const Value& global, const Values& arguments) {
    const graph::Type wanted = graph::Type::tuple(graph::types_of(arguments));
    auto& made = made_[{region.get(), wanted.str()}];
    if (made == nullptr) {
      if (!region->attrs.has(graph::kSymbolKey)) {
        const graph::Attrs attrs =
            region->attrs.with(graph::kSymbolKey, global->attrs.get<std::string>("name"));
        region = graph::make_function(region->params, region->result, attrs, region->checks);
      }
      sym::Bindings sizes = graph::bind_sizes(graph::types_of(region->params), wanted.fields);
      std::erase_if(sizes, [](const auto& binding) { return binding.first == binding.second; });
      if (!sizes.empty())
        region = graph::with_sizes(graph::call(region, region->params), arguments, sizes)
                     ->attrs.get<FunctionPtr>("callee");
      made = generate(region);
    }
    return graph::call(made, arguments);
  }

  const graph::Module& module_;
  std::map<std::pair<const graph::Function*, std::string>, FunctionPtr> made_;
};

graph::Module generate_all(const graph::Module& given, const passes::Context& /*context*/) {
  const graph::Module module = outline_devices(given);
  const auto is_region = [](const auto& entry) { return entry.second->attrs.has(graph::kBackendKey); };
  if (std::ranges::none_of(module.functions, is_region)) return module;
  if (module.functions.contains("main") && module.main()->attrs.has(graph::kBackendKey))
    throw InvalidModel("'main' cannot be a region itself: it may call one");
  graph::Module result = module;
  std::erase_if(result.functions, is_region);
  Generator generator(module);
  for (auto& [name, function] : result.functions)
    function = graph::rewrite_functions(function, std::bind_front(&Generator::run, &generator));
  return result;
}

}  // namespace

passes::Pass run_codegen() { return {.name = "RunCodegen", .run = generate_all, .essential = true}; }

}  // namespace onefold::offload
