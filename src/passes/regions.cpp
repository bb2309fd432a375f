#include "passes/regions.h"

#include <algorithm>
#include <set>
#include <unordered_set>

#include "base/error.h"
#include "graph/analysis.h"
#include "graph/control.h"
#include "graph/effects.h"
#include "graph/external.h"
#include "graph/free_sizes.h"
#include "graph/sizes.h"
#include "graph/structure.h"
#include "ops/annotation.h"
#include "ops/host.h"
#include "passes/region_merge.h"

namespace onefold::passes {
namespace {

using graph::FunctionPtr;
using graph::Type;
using graph::Value;
using graph::Values;
using Renaming = std::unordered_map<Value, Value>;

bool is_tensors(const Type& type) {
  return type.is_tensor() ||
         (type.is_tuple() && !type.fields.empty() && std::ranges::all_of(type.fields, is_tensors));
}

void add_tensors(const Value& value, Values& tensors) {
  if (value->type.is_tensor()) tensors.push_back(value);
  for (int64_t i = 0; i < std::ssize(value->type.fields); ++i) add_tensors(graph::project(value, i), tensors);
}

// The inverse: a value of this type, made of the tensors that `next` gives.
Value from_tensors(const Type& type, const std::function<Value(const Type&)>& next) {
  if (type.is_tensor()) return next(type);
  Values fields;
  for (const Type& field : type.fields) fields.push_back(from_tensors(field, next));
  return graph::tuple(std::move(fields));
}

// Adds regions to a module, under names that it has never used.
class Shelf {
 public:
  explicit Shelf(graph::Module& module) : module_(module) {
    for (const auto& [name, function] : module.functions) {
      graph::for_each_node(*function, [&](const Value& node) {
        if (const graph::Function* callee = graph::external_callee(*node))
          external_.insert(callee->attrs.get<std::string>(graph::kSymbolKey));
      });
    }
  }

  Value call(const std::string& backend, Values params, const Value& result, Values arguments) {
    std::string name;
    while (name.empty() || module_.functions.contains(name) || external_.contains(name))
      name = fmt::format("{}_{}", backend, counts_[backend]++);
    const graph::Attrs attrs{{std::string(graph::kBackendKey), backend},
                             {std::string(graph::kSymbolKey), name}};
    FunctionPtr region = graph::make_function(params, result, attrs);
    if (const std::set<std::string> missing = graph::free_sizes(*region); !missing.empty()) {
      graph::Shape shape{0};
      for (const std::string& size : missing) shape.push_back(sym::symbol(size));
      const graph::OriginScope none({});
      arguments.push_back(ops::prim::iota(DType::kF32, shape, 0));
      params.push_back(graph::parameter("sizes", arguments.back()->type));
      region = graph::make_function(params, result, attrs);
    }
    module_.functions[name] = region;
    return graph::call_value(graph::global(name, graph::type_of(*region)), std::move(arguments));
  }

 private:
  graph::Module& module_;
  std::set<std::string> external_;
  std::map<std::string, int> counts_;
};

class Outliner {
 public:
  Outliner(Claims claims, RegionRules rules, Shelf& shelf)
      : function_(*claims.function), owners_(std::move(claims.owners)), rules_(rules), shelf_(shelf) {}

  FunctionPtr run() {
    const Values& nodes = function_.nodes;
    const std::vector<Vertex> vertices = vertices_of_nodes();
    roots_ = merge_regions(vertices);
    std::vector<Values> members(nodes.size());
    std::vector<std::vector<size_t>> readers(nodes.size());
    std::vector<size_t> waiting(nodes.size());
    for (size_t place = 0; place < nodes.size(); ++place) {
      members[roots_[place]].push_back(nodes[place]);
      for (const size_t input : vertices[place].inputs) {
        if (roots_[input] == roots_[place]) continue;
        needed_outside_.insert(nodes[input]);
        readers[roots_[input]].push_back(roots_[place]);
        ++waiting[roots_[place]];
      }
    }
    needed_outside_.insert(function_.result);

    std::set<size_t> ready;
    for (size_t root = 0; root < nodes.size(); ++root) {
      if (roots_[root] == root && waiting[root] == 0) ready.insert(root);
    }
    while (!ready.empty()) {
      const size_t root = ready.extract(ready.begin()).value();
      owners_.contains(nodes[root]) ? outline(members[root]) : keep(nodes[root]);
      for (const size_t reader : readers[root]) {
        if (--waiting[reader] == 0) ready.insert(reader);
      }
    }
    return graph::make_function(function_.params, outside(function_.result), function_.attrs,
                                function_.checks);
  }

 private:
  // An owner between two effects is a stranger to the same owner beyond them.
  std::vector<Vertex> vertices_of_nodes() {
    std::unordered_map<Value, size_t> places;
    std::map<std::string, size_t> numbers;
    size_t count = Vertex::kNobody;
    std::vector<Vertex> vertices;
    for (const Value& node : function_.nodes) {
      places[node] = vertices.size();
      Vertex& vertex = vertices.emplace_back();
      for (const Value& input : node->inputs) {
        if (places.contains(input)) vertex.inputs.push_back(places[input]);
      }
      if (graph::has_effect(*node)) numbers.clear();
      if (node->is(graph::kProject) && owners_.contains(node->inputs[0])) {
        owners_[node] = std::string(owners_[node->inputs[0]]);
        vertex.owner = vertices[vertex.inputs[0]].owner;
      } else if (const auto owner = owners_.find(node); owner != owners_.end()) {
        size_t& number = numbers[owner->second];
        if (number == Vertex::kNobody || !rules_.merge) number = ++count;
        vertex.owner = number;
      }
    }
    return vertices;
  }

  const Value& outside(const Value& value) const {
    const auto found = outside_.find(value);
    return found == outside_.end() ? value : found->second;
  }

  void keep(const Value& node) {
    Values inputs;
    for (const Value& input : node->inputs) inputs.push_back(outside(input));
    outside_[node] = graph::with_inputs(node, std::move(inputs));
  }

  void outline(const Values& members) {
    Values params;
    Values arguments;
    Values results;
    Renaming inside;
    const auto new_param = [&](const Type& type) {
      return params.emplace_back(graph::parameter(fmt::format("p{}", params.size()), type));
    };
    for (const Value& member : members) {
      Values inputs;
      for (const Value& input : member->inputs) {
        Value& known = inside[input];
        if (known == nullptr && rules_.bind_constants && input->is(graph::kConstant)) known = input;
        if (known == nullptr) {
          known = from_tensors(input->type, new_param);
          add_tensors(outside(input), arguments);
        }
        inputs.push_back(known);
      }
      inside[member] = graph::with_inputs(member, std::move(inputs));
      if (needed_outside_.contains(member)) add_tensors(inside[member], results);
    }

    const bool is_single = results.size() == 1;
    const Value result = is_single ? results[0] : graph::tuple(std::move(results));
    const Value call = [&] {
      const auto scope = graph::OriginScope::of(members);
      return shelf_.call(owners_.at(members[0]), std::move(params), result, std::move(arguments));
    }();
    int64_t field = 0;
    for (const Value& member : members) {
      if (!needed_outside_.contains(member)) continue;
      outside_[member] = from_tensors(
          member->type, [&](const Type&) { return is_single ? call : graph::project(call, field++); });
    }
  }

  const graph::Function& function_;
  std::unordered_map<Value, std::string> owners_;
  RegionRules rules_;
  Shelf& shelf_;
  std::vector<size_t> roots_;
  std::unordered_set<Value> needed_outside_;
  Renaming outside_;
};

}  // namespace

graph::Module outline_regions(graph::Module module, const std::function<Claims(const FunctionPtr&)>& claim,
                              RegionRules rules) {
  std::optional<Shelf> shelf;
  const auto outline = [&](const FunctionPtr& function) {
    const Claims claims = claim(function);
    if (claims.owners.empty()) return claims.function;
    if (!shelf) shelf.emplace(module);
    return Outliner(claims, rules, *shelf).run();
  };
  for (const auto& [name, function] : std::map(module.functions)) {
    if (!function->attrs.has(graph::kBackendKey))
      module.functions[name] = graph::rewrite_functions(function, outline);
  }
  return module;
}

bool can_be_claimed(const Value& node) {
  if (node->is(graph::kConstant) || node->is(graph::kTuple) || node->is(graph::kProject) ||
      node->is(graph::kParameter) || ops::is_annotation(*node) || ops::runs_on_host(*node) ||
      graph::external_callee(*node) != nullptr)
    return false;
  return is_tensors(node->type) && std::ranges::all_of(node->inputs, is_tensors, &graph::Node::type);
}

std::string composite_name(const graph::Node& node) {
  if (!node.is(graph::kCall)) return {};
  const graph::Attrs& attrs = node.attrs.get<FunctionPtr>("callee")->attrs;
  const bool is_composite = attrs.has(graph::kCompositeKey) && !attrs.flag(graph::kPrimitiveKey);
  return is_composite ? attrs.get<std::string>(graph::kCompositeKey) : "";
}

}  // namespace onefold::passes
