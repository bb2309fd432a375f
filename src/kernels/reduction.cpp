#include "kernels/reduction.h"

#include <algorithm>

#include "kernels/axes.h"
#include "kernels/epilogue.h"
#include "ops/primitives.h"

namespace onefold::kernels {
namespace {

namespace prim = ops::prim;

void merge_runs(Reduction& r) {
  sym::Exprs uses = loop::indices_in(r.value);
  uses.push_back(r.offset);
  for (const Reduction::Pass& pass : r.passes)
    std::ranges::copy(loop::indices_in(pass.term), std::back_inserter(uses));
  loop::Substitution renaming;
  r.kept = merge_axes(r.kept, uses, renaming.indices);
  r.reduced = merge_axes(r.reduced, uses, renaming.indices);
  // A term that a later pass uses again must stay the same node, to be recognised there.
  for (Reduction::Pass& pass : r.passes) {
    loop::Expr renamed = loop::substitute(pass.term, renaming);
    renaming.values.emplace_back(pass.term, renamed);
    pass.term = std::move(renamed);
  }
  r.value = loop::substitute(r.value, renaming);
  r.offset = sym::substitute(r.offset, renaming.indices);
}

}  // namespace

loop::Expr Reduction::Pass::accumulate(const loop::Expr& sum, const loop::Expr& element) const {
  if (op == scalar::Op::kAdd && element->kind == loop::ExprNode::Kind::kApply &&
      element->op == scalar::Op::kMultiply) {
    return loop::multiply_add(element->operands[0], element->operands[1], sum);
  }
  return loop::apply(op, {sum, loop::convert(element, sum->dtype)});
}

int64_t Reduction::cost() const {
  int64_t step = keeps_shape ? loop::cost(value) : 0;
  for (const Pass& pass : passes) step += loop::cost(pass.term) + 1;
  return (step * sym::estimate(sym::product(extents_of(reduced)))) + loop::cost(value);
}

std::optional<Reduction> find_reduction(const Problem& problem, Elements& elements) {
  const graph::Values nodes = problem.nodes();
  const graph::Node& first = **std::ranges::find(nodes, &prim::kReduce, &graph::Node::op);
  const graph::Shape& domain = first.inputs[0]->shape();
  const auto& axes = first.attrs.get<Ints>("axes");

  Reduction r;
  const sym::Exprs full = fresh_index(domain);
  sym::Exprs row = full;
  for (const int64_t axis : axes) r.reduced.push_back(std::exchange(row[axis], 0));
  r.kept = row;

  Places places(elements);
  for (const graph::Value& node : nodes) {
    const sym::Exprs* input_place = node->inputs.empty() ? nullptr : places.find(node->inputs[0]);
    if (node->is(prim::kReduce)) {
      if (node->inputs[0]->shape() != domain || node->attrs.get<Ints>("axes") != axes) return std::nullopt;
      if (input_place != nullptr && *input_place != full) return std::nullopt;
      const loop::Expr total = loop::local("total", node->dtype(), 1);
      r.passes.push_back({prim::scalar_op(*node), elements.at(node->inputs[0], full), total});
      elements.define(node, [total] { return loop::Expr(total); });
      places.set(node, row);
    } else if (!places.follow(node)) {
      // The one other way forward is to spread a row's total back over that row.
      if (input_place == nullptr || !node->is(prim::kView) || node->shape() != domain ||
          map_index(*node, "index", domain, full) != *input_place)
        return std::nullopt;
      places.set_view(node, full);
    }
  }
  const sym::Exprs& place = *places.find(problem.root);
  r.value = elements.at(problem.root, place);
  r.out = elements.buffer(problem.root);
  r.offset = sym::flatten(place, problem.root->shape());
  r.keeps_shape =
      std::ranges::any_of(r.reduced, [&](const sym::Expr& axis) { return sym::depends_on(r.offset, axis); });
  merge_runs(r);
  return r;
}

}  // namespace onefold::kernels
