#include "kernels/lines.h"

#include <fmt/core.h>

#include <algorithm>

#include "kernels/axes.h"
#include "kernels/elements.h"
#include "kernels/math.h"
#include "ops/prefix.h"
#include "ops/scatter.h"

namespace onefold::kernels {
namespace {

namespace prim = ops::prim;
using graph::Value;
using loop::Expr;

// A scatter's task takes this many neighbouring lines, so that it copies whole pages.
constexpr int64_t kBandWidth = 1024;

// The root as [outer, length, inner], with a variable for each of the first and the last.
struct Lines {
  explicit Lines(const graph::Node& root)
      : axis(root.attrs.get<int64_t>("axis")),
        before(root.shape().begin(), root.shape().begin() + axis),
        after(root.shape().begin() + axis + 1, root.shape().end()),
        length(root.shape()[axis]),
        rows(sym::product(before)),
        width(sym::product(after)),
        outer(fresh_index({rows})[0]),
        inner(fresh_index({width})[0]) {}

  // An axis of size 1 is broadcast.
  Expr read(Elements& elements, const Value& x, const sym::Expr& position) const {
    sym::Exprs index = sym::unflatten(outer, before);
    index.push_back(position);
    std::ranges::copy(sym::unflatten(inner, after), std::back_inserter(index));
    for (size_t i = 0; i < index.size(); ++i) {
      if (x->shape()[i] == 1) index[i] = 0;
    }
    return elements.at(x, index);
  }

  sym::Expr offset(const sym::Expr& row, const sym::Expr& position, const sym::Expr& column) const {
    return (row * length + position) * width + column;
  }

  int64_t axis;
  graph::Shape before;
  graph::Shape after;
  sym::Expr length;
  sym::Expr rows;
  sym::Expr width;
  sym::Expr outer;
  sym::Expr inner;
};

Expr log_add_exp(const Expr& a, const Expr& b) {
  using enum scalar::Op;
  // Equal infinities have no difference.
  const Expr gap = loop::select(loop::apply(kEqual, {a, b}), loop::constant(a->dtype, 0),
                                loop::apply(kNegative, {loop::apply(kAbs, {a - b})}));
  return loop::apply(kMaximum, {a, b}) + apply_math(kLog1p, {apply_math(kExp, {gap})});
}

Kernel prefix_kernel(const Problem& problem) {
  const graph::Node& root = *problem.root;
  loop::Builder b;
  Elements elements(problem, b);
  const Lines lines(root);
  const sym::Expr along = fresh_index({lines.length})[0];
  const DType wide = is_half(root.dtype()) ? DType::kF32 : root.dtype();
  const Expr term = loop::convert(lines.read(elements, root.inputs[0], along), wide);
  const loop::Buffer out = elements.buffer(problem.root);
  const int lanes = lanes_for(lines.width, problem.target.float_lanes());

  const auto walk = [&](const sym::Expr& row, const sym::Expr& column, const loop::Guard& guard) {
    const Expr total = b.declare("total", loop::constant(prim::prefix_identity(root, wide)), lanes);
    b.loop("step", lines.length, [&](const sym::Expr& step) {
      const sym::Expr at = root.attrs.flag("reverse") ? lines.length - 1 - step : step;
      const auto store = [&] {
        b.store(out, lines.offset(row, at, column), loop::convert(total, root.dtype()), guard);
      };
      const Expr next =
          loop::substitute(term, {{{lines.outer, row}, {along, at}, {lines.inner, column}}, guard});
      if (root.attrs.flag("exclusive")) store();
      b.assign(total, root.attrs.get<std::string>("op") == prim::kLogAddExp
                          ? log_add_exp(total, next)
                          : loop::apply(prim::scalar_op(root), {total, next}));
      if (!root.attrs.flag("exclusive")) store();
    });
  };
  emit_tasks(b, {lines.rows, sym::ceil_div(lines.width, lanes)},
             sym::estimate(lines.length) * (loop::cost(term) + 2), [&](const sym::Exprs& point) {
               emit_vector(b, point[1], lanes, lines.width, std::bind_front(walk, point[0]));
             });
  return elements.finish(fmt::format("prefix, {} lanes", lanes), sym::product(root.shape()));
}

class ScatterNest {
 public:
  explicit ScatterNest(const Problem& problem)
      : root_(*problem.root),
        elements_(problem, b_),
        lines_(root_),
        count_(root_.inputs[2]->shape()[lines_.axis]),
        old_at_(fresh_index({lines_.length})[0]),
        new_at_(fresh_index({count_})[0]),
        old_(lines_.read(elements_, root_.inputs[0], old_at_)),
        coordinate_(lines_.read(elements_, root_.inputs[1], new_at_)),
        new_(lines_.read(elements_, root_.inputs[2], new_at_)),
        out_(elements_.buffer(problem.root)),
        lanes_(lanes_for(lines_.width, problem.target.float_lanes())) {}

  Kernel emit() {
    const int64_t band = std::min(sym::estimate(lines_.width), kBandWidth);
    const int64_t cost = sym::estimate(lines_.length + count_) * ((band / lanes_) + 1) * 2;
    emit_tasks(b_, {lines_.rows, sym::ceil_div(lines_.width, kBandWidth)}, cost, [&](const sym::Exprs& task) {
      across(task, lines_.length, std::bind_front(&ScatterNest::copy, this, task[0]));
      across(task, count_, std::bind_front(&ScatterNest::update, this, task[0]));
    });
    const sym::Expr flops = root_.attrs.has("op") ? sym::product(root_.inputs[2]->shape()) : 0;
    return elements_.finish(fmt::format("scatter, {} lanes", lanes_), flops);
  }

 private:
  using Visit = std::function<void(const sym::Expr& step, const sym::Expr& column, const loop::Guard&)>;

  // Visits each vector of the task's band, at each of `steps` positions.
  void across(const sym::Exprs& task, const sym::Expr& steps, const Visit& visit) {
    const sym::Expr all = sym::ceil_div(lines_.width, lanes_);
    const sym::Expr first = task[1] * (kBandWidth / lanes_);
    b_.loops("i", {steps, sym::min(kBandWidth / lanes_, all - first)}, [&](const sym::Exprs& at) {
      emit_vector(b_, b_.let("vector", first + at[1], all), lanes_, lines_.width,
                  std::bind_front(visit, at[0]));
    });
  }

  void copy(const sym::Expr& row, const sym::Expr& step, const sym::Expr& column, const loop::Guard& guard) {
    const sym::Bindings at{{lines_.outer, row}, {old_at_, step}, {lines_.inner, column}};
    b_.store(out_, lines_.offset(row, step, column), loop::substitute(old_, {at, guard}), guard);
  }

  // Lanes lie on different lines, so they never meet.
  void update(const sym::Expr& row, const sym::Expr& step, const sym::Expr& column,
              const loop::Guard& guard) {
    const loop::Substitution at{{{lines_.outer, row}, {new_at_, step}, {lines_.inner, column}}, guard};
    const Expr coordinate = loop::substitute(coordinate_, at);
    const sym::Expr target = sym::index(b_.unique_name("target"), lines_.length, coordinate->lanes);
    const sym::Expr offset = lines_.offset(row, target, column);
    // A bad coordinate counts as 0, which is itself out of range if the axis is empty.
    const loop::Guard safe = guard & loop::simplify({lines_.length - 1});
    Expr value = loop::substitute(new_, at);
    if (root_.attrs.has("op"))
      value = apply_math(prim::scalar_op(root_), {loop::load(out_, offset, safe), value});
    b_.store(out_, offset,
             loop::lookup(target, coordinate, coordinate->lanes > 1 ? guard : loop::Guard(), value), safe);
  }

  const graph::Node& root_;
  loop::Builder b_;
  Elements elements_;
  Lines lines_;
  sym::Expr count_;  // Of the updates on one line.
  sym::Expr old_at_;
  sym::Expr new_at_;
  Expr old_;
  Expr coordinate_;
  Expr new_;
  loop::Buffer out_;
  int lanes_;
};

}  // namespace

bool walks_lines(const Value& node) { return node->is(prim::kScatter) || node->is(prim::kPrefix); }

Kernel lines_kernel(const Problem& problem) {
  return problem.root->is(prim::kPrefix) ? prefix_kernel(problem) : ScatterNest(problem).emit();
}

}  // namespace onefold::kernels
