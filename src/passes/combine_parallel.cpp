// CombineParallelConv2D and CombineParallelMatmul. Weights must be constants or parameters: then none depends
// on a sibling's result, and merging makes no cycle.
#include <algorithm>
#include <deque>
#include <unordered_map>

#include "graph/analysis.h"
#include "graph/equal.h"
#include "ops/convolution.h"
#include "ops/matmul.h"
#include "ops/shape.h"
#include "passes/constants.h"
#include "passes/conv_layout.h"
#include "passes/matching.h"
#include "passes/standard.h"

namespace onefold::passes {
namespace {

// Where a layer's output channels lie.
struct Channels {
  int64_t in_weights = 0;
  int64_t in_result = 0;
};
// Nothing for a node that is not to be merged.
using FindChannels = std::optional<Channels> (*)(const graph::Node&);

std::optional<Channels> conv2d_channels(const graph::Node& node) {
  if (!node.is(ops::kConv2d) || node.attrs.get<int64_t>("groups") != 1) return std::nullopt;
  return Channels{0, channel_axis(node)};
}

std::optional<Channels> matmul_channels(const graph::Node& node) {
  if (!node.is(ops::kMatmul)) return std::nullopt;
  return Channels{node.inputs[1]->rank() - (node.attrs.flag("transpose_b") ? 2 : 1), node.rank() - 1};
}

struct Siblings {
  Channels channels;
  // First the layers, then each step of the epilogue that they share. Each has one node for each branch.
  std::vector<Values> steps;
  Value parts;  // The split, once it is made.

  bool admits(const Value& layer) const {
    const Value& first = steps[0][0];
    Shape shape = layer->inputs[1]->shape();
    if (std::ssize(shape) != first->inputs[1]->rank()) return false;
    shape[channels.in_weights] = first->inputs[1]->shape()[channels.in_weights];
    return shape == first->inputs[1]->shape() && graph::structural_equal(layer->attrs, first->attrs);
  }
};

std::deque<Siblings> find_siblings(const graph::Function& function, FindChannels find_channels) {
  std::deque<Siblings> all;
  std::unordered_map<Value, std::vector<Siblings*>> by_data;
  for (const Value& node : function.nodes) {
    const std::optional<Channels> channels = find_channels(*node);
    if (!channels || !(node->inputs[1]->is(graph::kConstant) || node->inputs[1]->is(graph::kParameter)))
      continue;
    std::vector<Siblings*>& known = by_data[node->inputs[0]];
    const auto home =
        std::ranges::find_if(known, [&](const Siblings* siblings) { return siblings->admits(node); });
    if (home == known.end()) {
      known.push_back(&all.emplace_back(Siblings{*channels, {{node}}}));
    } else {
      (*home)->steps[0].push_back(node);
    }
  }
  return all;
}

// Whether `node` does to `tip` what `model` does to `model_tip`, but for constants by channel.
bool does_the_same(const Value& node, const Value& tip, const Value& model, const Value& model_tip,
                   int64_t axis) {
  if (node->op != model->op || !is_elementwise(node) || node->shape() != tip->shape() ||
      node->inputs.size() != model->inputs.size() || !graph::structural_equal(node->attrs, model->attrs))
    return false;
  for (size_t i = 0; i < node->inputs.size(); ++i) {
    const Value& operand = node->inputs[i];
    if ((operand == tip) != (model->inputs[i] == model_tip)) return false;
    if (operand == tip) continue;
    if (!as_vector(operand, *node, axis) || !node->shape()[axis].is_constant()) return false;
    // Only a scalar operation is sure to take a vector where it had a number.
    const bool same_number =
        operand->rank() == 0 && graph::structural_equal(operand->attrs, model->inputs[i]->attrs);
    if (!same_number && !ops::as_scalar_op(*node->op)) return false;
  }
  return true;
}

void add_shared_epilogue(Siblings& siblings, const std::unordered_map<const graph::Node*, Values>& users) {
  while (true) {
    const Values& tips = siblings.steps.back();
    Values next;
    for (const Value& tip : tips) {
      const auto found = users.find(tip.get());
      if (found == users.end() || found->second.size() != 1) return;
      next.push_back(found->second[0]);
      if (!does_the_same(next.back(), tip, next[0], tips[0], siblings.channels.in_result)) return;
    }
    siblings.steps.push_back(std::move(next));
  }
}

// One operand of a step, for all branches at once.
Value joined_operand(const Values& step, size_t position, int64_t axis) {
  const Value& first = step[0]->inputs[position];
  const auto is_same = [&](const Value& node) {
    return graph::structural_equal(node->inputs[position]->attrs, first->attrs);
  };
  if (graph::single_value(first) && std::ranges::all_of(step, is_same)) return first;
  Values vectors;
  for (const Value& node : step)
    vectors.push_back(
        ops::broadcast_to(as_vector(node->inputs[position], *node, axis), {node->shape()[axis]}));
  return folded(along_axis(ops::prim::concat(std::move(vectors), 0), axis, step[0]->rank()));
}

Value merged(const Siblings& siblings, const Value& data) {
  const auto [weights_axis, axis] = siblings.channels;
  Value wide;
  for (size_t n = 0; n < siblings.steps.size(); ++n) {
    const Values& step = siblings.steps[n];
    const auto scope = graph::OriginScope::of(step);
    Values inputs;
    if (n == 0) {
      for (const Value& layer : step) inputs.push_back(layer->inputs[1]);
      inputs = {data, folded_if_constant(ops::prim::concat(inputs, weights_axis))};
    } else {
      for (size_t i = 0; i < step[0]->inputs.size(); ++i)
        inputs.push_back(step[0]->inputs[i] == siblings.steps[n - 1][0] ? wide
                                                                        : joined_operand(step, i, axis));
    }
    wide = graph::make(*step[0]->op, std::move(inputs), step[0]->attrs);
  }
  Shape sizes;
  for (const Value& layer : siblings.steps[0]) sizes.push_back(layer->shape()[axis]);
  const graph::OriginScope scope({});
  return ops::split(wide, axis, std::move(sizes));
}

graph::FunctionPtr combine(const graph::FunctionPtr& function, FindChannels find_channels,
                           int64_t min_branches) {
  std::deque<Siblings> all = find_siblings(*function, find_channels);
  std::erase_if(all, [&](const Siblings& siblings) { return std::ssize(siblings.steps[0]) < min_branches; });
  if (all.empty()) return function;
  const auto users = graph::users(*function);
  std::unordered_map<Value, Siblings*> first_layers;
  std::unordered_map<Value, std::pair<const Siblings*, int64_t>> tips;
  for (Siblings& siblings : all) {
    add_shared_epilogue(siblings, users);
    first_layers[siblings.steps[0][0]] = &siblings;
    int64_t branch = 0;
    for (const Value& tip : siblings.steps.back()) tips[tip] = {&siblings, branch++};
  }
  return graph::transform(function, [&](const Value& old, const Value& node) {
    if (const auto first = first_layers.find(old); first != first_layers.end())
      first->second->parts = merged(*first->second, node->inputs[0]);
    const auto tip = tips.find(old);
    return tip == tips.end() ? node : graph::project(tip->second.first->parts, tip->second.second);
  });
}

Pass combining_pass(const std::string& name, FindChannels find_channels) {
  const std::string key = name + ".min_branches";
  Pass pass = function_pass(name, kTopLevel, [=](const graph::FunctionPtr& function, const Context& context) {
    return combine(function, find_channels, context.setting<int64_t>(key));
  });
  pass.config = {{key, 2, "The fewest siblings that are merged", 2}};
  return pass;
}

}  // namespace

Pass combine_parallel_conv2d() { return combining_pass("CombineParallelConv2D", conv2d_channels); }

Pass combine_parallel_matmul() { return combining_pass("CombineParallelMatmul", matmul_channels); }

}  // namespace onefold::passes
