#include "kernels/append.h"

#include <algorithm>

#include "graph/structure.h"
#include "kernels/axes.h"
#include "kernels/elements.h"
#include "kernels/map.h"
#include "ops/matmul.h"

namespace onefold::kernels {

using graph::Value;

const graph::Op kBlocks{.name = "blocks",
                        .infer = [](graph::Call& call) { return call.attrs.get<graph::Type>("type"); }};

bool appends_to(const Value& joined, const Value& past) {
  return joined->is(ops::prim::kConcat) && joined->inputs.size() > 1 && joined->inputs[0] == past &&
         std::ranges::count(graph::post_order({joined->inputs.begin() + 1, joined->inputs.end()}), past) == 0;
}

Value added_by(const Value& joined) {
  if (joined->inputs.size() == 2) return joined->inputs[1];
  return ops::prim::concat({joined->inputs.begin() + 1, joined->inputs.end()},
                           joined->attrs.get<int64_t>("axis"));
}

Growth plan_growth(const graph::Node& joined, bool holds_keys) {
  const int64_t axis = joined.attrs.get<int64_t>("axis");
  const auto arranged = [&](sym::Exprs list, const sym::Expr& block, const sym::Expr& within) {
    list.erase(list.begin() + axis);
    list.insert(holds_keys ? list.end() : list.begin() + axis, within);
    list.insert(list.begin(), block);
    return list;
  };
  const graph::Shape& shape = joined.shape();
  const graph::Shape stored = arranged(shape, sym::ceil_div(shape[axis], kBlockLength), kBlockLength);
  const Value blocks = graph::make(kBlocks, {}, {{"type", graph::Type::tensor(joined.dtype(), stored)}});
  const sym::Exprs at = sym::axes(shape);
  const sym::Exprs index =
      arranged(at, sym::floor_div(at[axis], kBlockLength), sym::mod(at[axis], kBlockLength));
  return {blocks, ops::prim::view(blocks, shape, index), axis};
}

std::optional<Kernel> append_kernel(const Problem& problem, const Growth& growth) {
  const auto is_simple = [&](const Value& node) {
    return problem.is_stored(node) || node->op->kind <= graph::OpKind::kInjective;
  };
  if (!std::ranges::all_of(problem.nodes(), is_simple)) return std::nullopt;
  loop::Builder b;
  Elements elements(problem, b);
  const graph::Shape& shape = problem.root->shape();
  const graph::Shape& whole = growth.contents->shape();
  const auto inner = shape.begin() + growth.axis + 1;
  const graph::Shape row(inner, shape.end());
  const auto copy_row = [&](sym::Exprs index) {
    const sym::Exprs columns = fresh_index(row);
    index.insert(index.end(), columns.begin(), columns.end());
    const loop::Expr value = elements.at(problem.root, index);
    index[growth.axis] = index[growth.axis] + whole[growth.axis] - shape[growth.axis];
    const sym::Expr offset =
        sym::flatten(map_index(*growth.contents, "index", whole, index), growth.blocks->shape());
    emit_assignment(b, problem.target, {columns, elements.buffer(growth.blocks), offset, value});
  };
  try {
    emit_tasks(b, {shape.begin(), inner}, sym::estimate(sym::product(row)), copy_row);
  } catch (const TooManyElements&) {
    return std::nullopt;
  }
  return elements.finish("appends to the state in place", 0);
}

bool takes_as_keys(const graph::Node& user, const Value& value) {
  const graph::Function& group = *user.attrs.get<graph::FunctionPtr>("callee");
  const Value& param = group.params[std::ranges::find(user.inputs, value) - user.inputs.begin()];
  return std::ranges::any_of(group.nodes, [&](const Value& node) {
    return node->is(ops::kAttention) && std::ranges::count(graph::post_order({node->inputs[1]}), param) > 0;
  });
}

}  // namespace onefold::kernels
