#include "offload/opencl/lower.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "fusion/fuse_ops.h"
#include "graph/structure.h"
#include "kernels/elements.h"
#include "kernels/schedule/stages.h"
#include "ops/primitives.h"

namespace onefold::offload::opencl {
namespace {

namespace prim = ops::prim;
using graph::Value;
using graph::Values;
using kernels::Problem;

bool is_anchor(const Value& node) { return node->is(prim::kContract) || node->is(prim::kReduce); }

// Whether each element of the root needs the one element of the anchor that lies at the same offset.
bool is_epilogue(const Values& nodes, const Value& anchor) {
  std::unordered_set<Value> after{anchor};
  for (const Value& node : nodes) {
    if (std::ranges::none_of(node->inputs, [&](const Value& input) { return after.contains(input); }))
      continue;
    const bool stays = node->is(prim::kMap) || node->is(prim::kConvert) || kernels::keeps_memory_order(node);
    if (!stays || sym::product(node->shape()) != sym::product(anchor->shape())) return false;
    after.insert(node);
  }
  return true;
}

loop::Expr total_at(const kernels::Stage& stage, const sym::Exprs& place, kernels::Elements& elements,
                    loop::Builder& b) {
  const Value& anchor = stage.anchor;
  const bool contracts = anchor->is(prim::kContract);
  const scalar::Op op = contracts ? scalar::Op::kAdd : prim::scalar_op(*anchor);
  const DType wide = is_half(anchor->dtype()) ? DType::kF32 : anchor->dtype();
  const loop::Expr total = b.declare("total", loop::constant(scalar::identity(op, wide)));
  b.loops("k", stage.reduced_extents(), [&](const sym::Exprs& step) {
    sym::Exprs point = place;
    point.insert(point.end(), step.begin(), step.end());
    const std::vector<sym::Exprs> indices = stage.operand_indices(point);
    const auto term = [&](size_t i) {
      return loop::convert(elements.at(anchor->inputs[i], indices[i]), wide);
    };
    b.assign(total,
             contracts ? loop::multiply_add(term(0), term(1), total) : loop::apply(op, {total, term(0)}));
  });
  return loop::convert(total, anchor->dtype());
}

// `anchor` may be null.
kernels::Kernel generate_kernel(const Problem& problem, const Value& anchor) {
  const graph::Shape& shape = problem.root->shape();
  loop::Builder b;
  kernels::Elements elements(problem, b);
  if (sym::product(shape) == 0) {
    b.tasks({0});
    return elements.finish("", 0);
  }
  const kernels::Stage stage{"", problem.root, anchor};
  const sym::Exprs place = b.tasks(stage.spatial_extents());
  const sym::Expr offset = stage.offset(place);
  if (anchor) elements.define(anchor, [total = total_at(stage, place, elements, b)] { return total; });
  const loop::Expr value = elements.at(problem.root, anchor ? sym::unflatten(offset, shape) : place);
  b.store(elements.buffer(problem.root), offset, value);
  return elements.finish("", 0);
}

class Lowering {
 public:
  kernels::Lowered run(const graph::Function& region) {
    std::unordered_map<Value, Value> lowered;
    for (const Value& param : region.params) lowered[param] = param;
    for (const Value& node : region.nodes) {
      Values inputs;
      for (const Value& input : node->inputs) inputs.push_back(lowered.at(input));
      stored_ = kernels::tensors_in(graph::tuple(inputs));
      lowered[node] = graph::expand_fully(graph::with_inputs(node, std::move(inputs)), stored_);
      for (const Value& tensor : kernels::tensors_in(lowered[node])) store(tensor);
    }
    for (const Value& tensor : kernels::tensors_in(lowered.at(region.result)))
      result_.outputs.push_back(storage_of(tensor));
    return std::move(result_);
  }

 private:
  Value storage_of(const Value& value) const { return aliases_.contains(value) ? aliases_.at(value) : value; }

  void store(const Value& root) {
    const Problem problem{root, stored_, any_target_};
    if (problem.is_stored(root)) return;
    Values nodes = problem.nodes();
    std::erase_if(nodes, [&](const Value& node) { return problem.is_stored(node); });
    if (std::ranges::all_of(nodes, kernels::keeps_memory_order)) {
      aliases_[root] = storage_of(nodes.front()->inputs[0]);
      stored_.push_back(root);
      return;
    }
    const auto first = std::ranges::find_if(nodes, is_anchor);
    const Value anchor = first == nodes.end() ? nullptr : *first;
    if (anchor && (std::ranges::count_if(nodes, is_anchor) > 1 || !is_epilogue(nodes, anchor))) {
      store(anchor);
      return store(root);
    }
    try {
      kernels::Kernel kernel = generate_kernel(problem, anchor);
      for (Value& buffer : kernel.buffers) buffer = storage_of(buffer);
      result_.launches.push_back({std::move(kernel), root});
      stored_.push_back(root);
    } catch (const kernels::TooManyElements&) {
      store(nodes[(nodes.size() - 1) / 2]);
      store(root);
    }
  }

  const target::Target any_target_;
  kernels::Lowered result_;
  std::unordered_map<Value, Value> aliases_;
  Values stored_;  // What the current node may read.
};

}  // namespace

kernels::Lowered lower(const graph::FunctionPtr& region) {
  const bool has_composites =
      std::ranges::any_of(region->nodes, [](const Value& node) { return node->is(graph::kCall); });
  return Lowering().run(has_composites ? *region : *fusion::fuse_ops(region));
}

}  // namespace onefold::offload::opencl
