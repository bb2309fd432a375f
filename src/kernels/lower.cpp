#include "kernels/lower.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "base/error.h"
#include "graph/structure.h"
#include "kernels/attention.h"
#include "kernels/contract.h"
#include "kernels/elements.h"
#include "kernels/legalize.h"
#include "kernels/lines.h"
#include "kernels/map.h"
#include "kernels/narrow.h"
#include "kernels/packed_matmul.h"
#include "kernels/packed_weights.h"
#include "kernels/reduce.h"
#include "kernels/schedule/generate.h"
#include "kernels/winograd.h"
#include "ops/primitives.h"

namespace onefold::kernels {
namespace {

namespace prim = ops::prim;
using graph::Value;
using graph::Values;

// Such a named operator is not expanded.
bool has_own_kernel(const Value& node) { return has_attention_kernel(*node) || is_winograd(*node); }

bool stays_whole(const Value& node) { return has_own_kernel(node) || is_compressed_constant(*node); }

bool is_anchor(const Value& node) {
  return node->is(prim::kContract) || node->is(prim::kReduce) || walks_lines(node) || has_own_kernel(node);
}

Kernel kernel_for_no_elements(const Problem& problem) {
  loop::Builder builder;
  builder.tasks({0});
  return Elements(problem, builder).finish("nothing to compute", 0);
}

std::optional<Kernel> generate(const Problem& problem, const Values& anchors) {
  if (sym::product(problem.root->shape()) == 0) return kernel_for_no_elements(problem);
  if (anchors.empty()) return map_kernel(problem);
  if (std::ranges::all_of(anchors, [](const Value& anchor) { return anchor->is(prim::kReduce); }))
    return reduce_kernel(problem);
  if (anchors.size() > 1) return std::nullopt;
  if (anchors[0]->is(prim::kContract) && is_packed_matmul(*anchors[0]))
    return packed_matmul_kernel(problem, anchors[0]);
  if (walks_lines(anchors[0]))
    return anchors[0] == problem.root ? std::optional(lines_kernel(problem)) : std::nullopt;
  if (is_winograd(*anchors[0])) return winograd_kernel(problem, anchors[0]);
  return anchors[0]->is(prim::kContract) ? contract_kernel(problem, anchors[0])
                                         : attention_kernel(problem, anchors[0]);
}

class Lowering {
 public:
  Lowering(const target::Target& target, bool alias_reshapes)
      : target_(target), alias_reshapes_(alias_reshapes) {}

  Lowered run(const graph::Function& function) {
    for (const Value& node : function.nodes) {
      Values inputs;
      for (const Value& input : node->inputs) inputs.push_back(lowered(input));
      lowered_[node.get()] = lower_node(node, std::move(inputs));
    }
    group_ = nullptr;
    const Value result = lowered(function.result);
    for (const Value& output : result->is(graph::kTuple) ? result->inputs : Values{result})
      add_output(output);
    return std::move(result_);
  }

 private:
  Value lowered(const Value& node) const {
    const auto found = lowered_.find(node.get());
    return found == lowered_.end() ? node : found->second;
  }

  Value lower_node(const Value& node, Values inputs) {
    group_ = node;
    stored_ = tensors_in(graph::tuple(inputs));
    if (is_scheduled(*node))
      return lower_scheduled(*node, inputs, target_, std::bind_front(&Lowering::add_launch, this));
    const Value expanded =
        graph::expand_fully(graph::with_inputs(node, std::move(inputs)), stored_, stays_whole);
    Value root = legalize_anchors({expanded, stored_, target_});
    for (const Value& tensor : tensors_in(root)) materialize(tensor);
    return root;
  }

  Value storage_of(const Value& node) const {
    const auto found = aliases_.find(node.get());
    return found == aliases_.end() ? node : found->second;
  }

  void materialize(const Value& root) {
    if (Problem{root, stored_, target_}.is_stored(root)) return;
    for (const Value& node : graph::post_order({root}, stored_)) {
      if (is_winograd(*node)) materialize(node->inputs[0]);
    }
    const Problem problem{root, stored_, target_};
    Values nodes = problem.nodes();
    if (alias_reshapes_ && std::ranges::all_of(nodes, keeps_memory_order)) {
      aliases_[root.get()] = storage_of(nodes.front()->inputs[0]);
      stored_.push_back(root);
      return;
    }
    Values anchors;
    std::ranges::copy_if(nodes, std::back_inserter(anchors), is_anchor);
    try {
      if (std::optional<Kernel> kernel = generate(problem, anchors)) {
        add_launch(std::move(*kernel), root);
        return;
      }
      ONEFOLD_CHECK(anchors.front() != root);
      materialize(anchors.front());
    } catch (const TooManyElements&) {
      ONEFOLD_CHECK(nodes.size() > 1);
      std::erase_if(nodes, [&](const Value& node) { return node == root || problem.is_stored(node); });
      materialize(nodes[nodes.size() / 2]);
    }
    materialize(root);
  }

  void add_launch(Kernel kernel, const Value& result) {
    if (group_) narrow_indices(kernel, *group_);
    for (Value& buffer : kernel.buffers) buffer = storage_of(buffer);
    result_.launches.push_back({std::move(kernel), result, group_});
    stored_.push_back(result);
    unclaimed_.insert(result.get());
  }

  // An input, a constant or a value that is returned twice needs a copy.
  void add_output(const Value& value) {
    if (!value->type.is_tensor()) throw Unsupported("an output is {}, not a tensor", value->type.str());
    Value output = storage_of(value);
    if (!unclaimed_.contains(output.get())) {
      output = prim::view(value, value->shape(), sym::axes(value->shape()));
      stored_ = {value};
      materialize(output);
    }
    unclaimed_.erase(output.get());
    result_.outputs.push_back(output);
  }

  const target::Target& target_;
  bool alias_reshapes_;
  Lowered result_;
  std::unordered_map<const graph::Node*, Value> lowered_;
  std::unordered_map<const graph::Node*, Value> aliases_;
  std::unordered_set<const graph::Node*> unclaimed_;  // Results of launches that are no output yet.
  Value group_;
  Values stored_;  // What the current group may read.
};

}  // namespace

Lowered lower(const graph::Function& function, const target::Target& target, bool alias_reshapes) {
  return Lowering(target, alias_reshapes).run(function);
}

}  // namespace onefold::kernels
