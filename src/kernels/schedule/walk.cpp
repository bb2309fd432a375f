#include "kernels/schedule/walk.h"

#include <algorithm>

#include "kernels/axes.h"

namespace onefold::kernels {
namespace {

using Mode = Loop::Mode;

bool is_in_tile(const Loop& loop) { return loop.mode == Mode::kUnrolled || loop.mode == Mode::kVectorized; }

}  // namespace

Walk::Walk(loop::Builder& builder, const Nest& nest) : b_(builder), nest_(nest) {
  for (const Loop& loop : nest.loops()) {
    first_.emplace_back(loop.variable, 0);
    if (is_in_tile(loop)) last_.emplace_back(loop.variable, loop.extent() - 1);
    if (loop.mode != Mode::kVectorized) continue;
    vector_variable_ = loop.variable;
    lanes_ = static_cast<int>(loop.extent().offset());
  }
}

// Whether all the loops that it depends on have been entered.
bool Walk::is_settled(const sym::Expr& bound, bool but_for_tile) const {
  return std::ranges::none_of(nest_.loops(), [&](const Loop& loop) {
    return !(but_for_tile && is_in_tile(loop)) && sym::depends_on(bound, loop.variable);
  });
}

void Walk::enter(const sym::Bindings& values, const Place& place, bool needs_test, const Body& body) {
  Place inner{place.indices + values, {}, place.may_be_whole};
  loop::Guard test;
  for (const sym::Expr& bound : place.bounds) {
    const sym::Expr left = sym::substitute(bound, values);
    if (needs_test && left != bound) test.push_back(sym::substitute(left, first_));
    if (!is_settled(left, false)) inner.bounds.push_back(left);
  }
  b_.branch(test, [&] { body(inner); });
}

void Walk::tasks(const Body& body) {
  sym::Exprs variables;
  for (const Loop& loop : nest_.loops()) {
    if (loop.mode == Mode::kParallel) variables.push_back(loop.variable);
  }
  const sym::Exprs task = b_.tasks(extents_of(variables));
  enter(sym::bind(variables, task), {{{vector_variable_, lane()}}, nest_.bounds()}, true, body);
}

// Most tiles lie wholly inside, and get code with no tests or masks. The tail's code is not divided again, so
// there is at most one more version for each split.
bool Walk::peel_whole_tile(std::span<const Loop> loops, const Place& place, const Body& body) {
  Place whole{place.indices, {}};
  loop::Guard test;
  for (const sym::Expr& bound : place.bounds)
    (is_settled(bound, true) ? test : whole.bounds).push_back(bound);
  if (test.empty() || !place.may_be_whole) return false;
  b_.branch(
      sym::substitute(test, last_), [&] { this->loops(loops, whole, body); },
      [&] { this->loops(loops, {place.indices, place.bounds, false}, body); });
  return true;
}

void Walk::loops(std::span<const Loop> loops, const Place& place, const Body& body) {
  if (peel_whole_tile(loops, place, body)) return;
  if (loops.empty()) {
    body(place);
    return;
  }
  const Loop& loop = loops.front();
  const auto iteration = [&](const sym::Expr& i) {
    enter({{loop.variable, i}}, place, loop.mode == Mode::kUnrolled,
          [&](const Place& inner) { this->loops(loops.subspan(1), inner, body); });
  };
  if (loop.mode == Mode::kUnrolled) {
    for (int64_t i = 0; i < loop.extent().offset(); ++i) iteration(i);
    return;
  }
  sym::Expr extent = loop.extent();
  for (const sym::Expr& bound : place.bounds) {
    const sym::Expr fall = bound - sym::substitute(bound, {{loop.variable, loop.variable + 1}});
    if (fall != 0) extent = sym::min(extent, sym::floor_div(sym::substitute(bound, first_), fall) + 1);
  }
  b_.loop(loop.name(), extent, iteration);
}

loop::Guard Walk::valid_lanes(const Place& place) const {
  loop::Guard guard;
  for (const sym::Expr& bound : place.bounds) {
    if (sym::depends_on(bound, vector_variable_)) guard.push_back(sym::substitute(bound, place.indices));
  }
  return guard;
}

}  // namespace onefold::kernels
