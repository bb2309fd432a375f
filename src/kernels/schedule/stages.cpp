#include "kernels/schedule/stages.h"

#include <algorithm>
#include <unordered_map>

#include "base/error.h"
#include "graph/structure.h"
#include "kernels/kernel.h"
#include "ops/loop_function.h"
#include "ops/primitives.h"

namespace onefold::kernels {
namespace {

namespace prim = ops::prim;
using graph::Value;
using graph::Values;

// Inlined stages make one expression, and the walks over that recurse. FuseOps makes no deeper group.
constexpr size_t kMaxStages = 1024;

bool is_reducing(const Value& node) { return node->is(prim::kReduce) || node->is(prim::kContract); }

std::string_view reduction_word(const Value& node) {
  if (node->is(prim::kContract)) return "product";
  if (prim::scalar_op(*node) == scalar::Op::kLarger) return "maximum";
  return prim::scalar_op(*node) == scalar::Op::kAdd ? "sum" : scalar::info(prim::scalar_op(*node)).name;
}

// The extents of a reduction's operand on the axes that it reduces, or on the others.
graph::Shape extents_of_reduce(const graph::Node& reduce, bool reduced) {
  const auto& axes = reduce.attrs.get<Ints>("axes");
  graph::Shape extents;
  for (int64_t axis = 0; axis < reduce.rank(); ++axis) {
    if (std::ranges::binary_search(axes, axis) == reduced) extents.push_back(reduce.inputs[0]->shape()[axis]);
  }
  return extents;
}

class Cutter {
 public:
  Stages run(const graph::Function& function) {
    for (const Value& param : function.params)
      expanded_[param.get()] = input(unique(param->attrs.get<std::string>("name")), param->type);
    for (const Value& node : function.nodes) {
      if (!ops::has_loops(node)) throw Unsupported("{} has no loops to schedule", graph::describe(*node));
      Values inputs;
      for (const Value& operand : node->inputs) inputs.push_back(expanded_.at(operand.get()));
      Value value = graph::expand_fully(graph::with_inputs(node, inputs), inputs);
      if (!node->is(graph::kConstant) && !node->is(graph::kTuple) && !node->is(graph::kProject))
        value = add_stages(std::string(node->op->name), value, inputs);
      expanded_[node.get()] = std::move(value);
    }
    result_.result = expanded_.at(function.result.get());
    return std::move(result_);
  }

 private:
  std::string unique(const std::string& stem) {
    std::string name = stem;
    while (!uses_of_name_.try_emplace(name, 0).second)
      name = fmt::format("{}_{}", stem, ++uses_of_name_[stem]);
    return name;
  }

  Value input(const std::string& name, const graph::Type& type) {
    if (type.is_tensor()) return result_.inputs.emplace_back(graph::parameter(name, type));
    Values fields;
    for (const graph::Type& field : type.fields)
      fields.push_back(input(fmt::format("{}.{}", name, fields.size()), field));
    return graph::tuple(std::move(fields));
  }

  void add(const std::string& stem, const Value& value, const Value& anchor, Values& known) {
    if (result_.stages.size() == kMaxStages)
      throw Unsupported("a loop function of more than {} stages cannot be scheduled", kMaxStages);
    result_.stages.push_back({unique(stem), value, anchor});
    known.push_back(value);
  }

  // `known` is what the operator reads, and then its own stages too.
  Value add_stages(const std::string& stem, Value value, Values& known) {
    if (value->is(graph::kTuple)) {
      Values fields;
      for (const Value& field : value->inputs) fields.push_back(add_stages(stem, field, known));
      return graph::tuple(std::move(fields));
    }
    const Values parts = graph::post_order({value}, known);
    // An operator that happens to change nothing keeps its stage, so that a schedule suits all sizes.
    if (parts.empty() || value->is(graph::kConstant))
      value = prim::view(value, value->shape(), sym::axes(value->shape()));
    auto core = parts.rbegin();
    while (core != parts.rend() && keeps_memory_order(*core)) ++core;
    const bool is_anchored = core != parts.rend() && is_reducing(*core);
    for (const Value& part : parts) {
      if (is_reducing(part) && !(is_anchored && part == *core))
        add(fmt::format("{}_{}", stem, reduction_word(part)), part, part, known);
    }
    add(stem, value, is_anchored ? *core : nullptr, known);
    return value;
  }

  Stages result_;
  std::unordered_map<const graph::Node*, Value> expanded_;
  std::unordered_map<std::string, int> uses_of_name_;
};

}  // namespace

graph::Shape Stage::spatial_extents() const {
  if (anchor == nullptr) return value->shape();
  return anchor->is(prim::kReduce) ? extents_of_reduce(*anchor, false) : anchor->shape();
}

graph::Shape Stage::reduced_extents() const {
  if (anchor == nullptr) return {};
  if (anchor->is(prim::kReduce)) return extents_of_reduce(*anchor, true);
  const graph::Shape all = prim::loop_extents(*anchor);
  return {all.begin() + anchor->rank(), all.end()};
}

std::vector<sym::Exprs> Stage::operand_indices(const sym::Exprs& point) const {
  std::vector<sym::Exprs> indices(anchor->inputs.size());
  if (anchor->is(prim::kContract)) {
    for (const int64_t loop : anchor->attrs.get<Ints>("a_loops")) indices[0].push_back(point[loop]);
    for (const int64_t loop : anchor->attrs.get<Ints>("b_loops")) indices[1].push_back(point[loop]);
    return indices;
  }
  const auto& axes = anchor->attrs.get<Ints>("axes");
  auto spatial = point.begin();
  auto reduced = point.end() - std::ssize(axes);
  for (int64_t axis = 0; axis < anchor->rank(); ++axis)
    indices[0].push_back(std::ranges::binary_search(axes, axis) ? *reduced++ : *spatial++);
  return indices;
}

sym::Expr Stage::offset(const sym::Exprs& point) const {
  const graph::Shape extents = spatial_extents();
  return sym::flatten({point.begin(), point.begin() + std::ssize(extents)}, extents);
}

Stages cut_into_stages(const graph::Function& function) { return Cutter().run(function); }

}  // namespace onefold::kernels
