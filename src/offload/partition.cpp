// MergeCompositeFunctions, AnnotateTarget and PartitionGraph.
#include <algorithm>
#include <unordered_set>

#include "base/error.h"
#include "graph/structure.h"
#include "offload/passes.h"
#include "ops/annotation.h"
#include "ops/registry.h"
#include "passes/regions.h"
#include "pattern/declines.h"

namespace onefold::offload {
namespace {

using graph::FunctionPtr;
using graph::Value;
using graph::Values;
using passes::Claims;
using passes::Context;
using Takes = std::function<bool(const Value&)>;

graph::Module merge(graph::Module module, const Context& context) {
  const auto& only = context.setting<std::string>("MergeCompositeFunctions.backend");
  const auto claim = [&](const FunctionPtr& function) {
    Claims claims{function};
    for (const Value& node : function->nodes) {
      const std::string backend(pattern::backend_of(passes::composite_name(*node)));
      if (!backend.empty() && (only.empty() || backend == only) && passes::can_be_claimed(node))
        claims.owners[node] = backend;
    }
    return claims;
  };
  return passes::outline_regions(std::move(module), claim, {});
}

Takes takes_operators(const std::vector<std::string>& names) {
  std::unordered_set<const graph::Op*> listed;
  for (const std::string& name : names) listed.insert(&ops::get_op(name));
  return [listed](const Value& node) { return listed.contains(node->op); };
}

// Those that an entry accepts by themselves.
Takes takes_matches(pattern::Table table) {
  return [table = std::move(table)](const Value& node) {
    return std::ranges::any_of(table, [&](const pattern::Entry& entry) {
      return entry.pattern.match(node, [&](const pattern::Match& match) {
        return match.calls().size() == 1 && !pattern::objection(entry, match);
      });
    });
  };
}

// The back end of each node that lies between annotations, and of each region_begin.
std::unordered_map<Value, std::string> annotated_owners(const graph::Function& function) {
  std::unordered_map<Value, std::string> owners;
  for (const Value& node : function.nodes) {
    if (node->is(ops::kRegionBegin)) owners[node] = node->attrs.get<std::string>("backend");
    const bool is_field = node->is(graph::kProject);
    if (!is_field && !passes::can_be_claimed(node)) continue;
    for (const Value& input : node->inputs) {
      const auto found = owners.find(input);
      if (found == owners.end() || (!is_field && !input->type.is_tensor())) continue;
      const std::string backend = found->second;
      if (const std::string& first = owners.try_emplace(node, backend).first->second; first != backend)
        throw InvalidModel("{} lies in regions of both '{}' and '{}'", describe(*node), first, backend);
    }
  }
  return owners;
}

FunctionPtr annotate(const FunctionPtr& function, const std::string& backend, const Takes& takes) {
  const std::unordered_map<Value, std::string> earlier = annotated_owners(*function);
  std::unordered_set<Value> taken;
  return graph::transform(function, [&](const Value& old, const Value& current) {
    Value node = current;
    if (!old->is(graph::kProject) || !taken.contains(old->inputs[0])) {
      const bool is_free =
          !earlier.contains(old) && passes::can_be_claimed(old) && !old->inputs.empty() &&
          std::ranges::all_of(old->inputs, [](const Value& x) { return x->type.is_tensor(); });
      if (!is_free || !takes(old)) return node;
      Values inputs = node->inputs;
      for (Value& input : inputs) input = ops::region_begin(input, backend);
      node = graph::with_inputs(node, std::move(inputs));
    }
    taken.insert(old);
    return node->type.is_tensor() ? ops::region_end(node, backend) : node;
  });
}

Claims claim_annotated(const FunctionPtr& function) {
  const std::unordered_map<Value, std::string> owners = annotated_owners(*function);
  Claims claims;
  claims.function = graph::transform(function, [&](const Value& old, const Value& node) {
    if (node->is(ops::kRegionBegin) || node->is(ops::kRegionEnd)) return node->inputs[0];
    if (const auto found = owners.find(old); found != owners.end()) claims.owners[node] = found->second;
    return node;
  });
  return claims;
}

}  // namespace

passes::Pass merge_composite_functions(const std::string& backend) {
  return {.name = "MergeCompositeFunctions",
          .run = merge,
          .config = {{"MergeCompositeFunctions.backend", backend, "Merges only this back end's composites"}}};
}

passes::Pass annotate_target(const std::string& backend, const std::vector<std::string>& operators) {
  const auto run = [](const graph::Module& module, const Context& context) {
    const auto& name = context.setting<std::string>("AnnotateTarget.backend");
    std::vector<std::string> listed = names_in(context.setting<std::string>("AnnotateTarget.operators"));
    if (name.empty() && !listed.empty())
      throw InvalidInput("AnnotateTarget has operators and no back end: set AnnotateTarget.backend");
    if (name.empty()) return module;
    if (listed.empty()) listed = find_backend(name)->operators;
    const Takes takes = listed.empty() ? takes_matches(find_backend(name)->table) : takes_operators(listed);
    const auto rewrite = [&](const FunctionPtr& function, const Context&) {
      return annotate(function, name, takes);
    };
    return passes::function_pass("", 0, rewrite).run(module, context);
  };
  return {.name = "AnnotateTarget",
          .run = run,
          .config = {{"AnnotateTarget.backend", backend, "The back end that is to have the nodes"},
                     {"AnnotateTarget.operators", joined(operators),
                      "Their operators: add,multiply. By default, those that the back end takes"}}};
}

passes::Pass partition_graph() {
  return {.name = "PartitionGraph", .run = [](const graph::Module& module, const Context&) {
            return passes::outline_regions(module, claim_annotated, {.bind_constants = true});
          }};
}

}  // namespace onefold::offload
