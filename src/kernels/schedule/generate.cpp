#include "kernels/schedule/generate.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "graph/structure.h"
#include "kernels/axes.h"
#include "kernels/schedule/schedule.h"
#include "kernels/schedule/terms.h"
#include "kernels/schedule/walk.h"
#include "ops/loop_function.h"
#include "ops/primitives.h"

namespace onefold::kernels {
namespace {

using graph::Value;
using Mode = Loop::Mode;
using Place = Walk::Place;

// The result's loops that lie within the first reduction loop make a tile, which has a running total for each
// element: in registers if they are all unrolled, and else in scratch memory.
class StageEmitter {
 public:
  StageEmitter(const Problem& problem, const Stage& stage, const Nest& nest)
      : stage_(stage),
        nest_(nest.in_vectors(problem.target.float_lanes())),
        elements_(problem, b_),
        walk_(b_, nest_),
        terms_(terms_of(stage, elements_)),
        out_(elements_.buffer(stage.value)),
        total_type_(is_half(out_->dtype) ? DType::kF32 : out_->dtype) {
    for (const Loop& loop : nest_.loops()) {
      if (loop.mode == Mode::kParallel || loop.mode == Mode::kVectorized) continue;
      (loop.reduces || !inner_.empty() ? inner_ : outer_).push_back(loop);
      if (!loop.reduces && !inner_.empty()) tile_.push_back(loop);
    }
    for (const Loop& loop : tile_) tile_index_.push_back(loop.variable);
    if (std::ranges::any_of(
            tile_, [](const Loop& loop) { return loop.mode == Mode::kSerial && loop.extent() != 1; }))
      scratch_ = b_.scratch("totals", total_type_, sym::product(extents_of(tile_index_)) * walk_.lanes());
  }

  Kernel run(std::string description) {
    const sym::Expr elements = sym::product(stage_.spatial_extents());
    if (elements == 0) {
      b_.tasks({0});
    } else {
      walk_.tasks([&](const Place& task) {
        walk_.loops(outer_, task, [&](const Place& place) {
          stage_.anchor == nullptr ? store(place, term(0, place)) : reduce(place);
        });
      });
    }
    const sym::Expr steps = elements * sym::product(stage_.reduced_extents());
    return elements_.finish(std::move(description), steps * std::ssize(terms_.values));
  }

 private:
  loop::Expr term(size_t number, const Place& place) const {
    const sym::Exprs point = sym::substitute(nest_.point(), place.indices);
    return loop::substitute(terms_.values[number],
                            {sym::bind(terms_.point, point), walk_.valid_lanes(place)});
  }

  void store(const Place& place, const loop::Expr& value) {
    b_.store(out_, sym::substitute(stage_.offset(nest_.point()), place.indices),
             loop::convert(value, out_->dtype), walk_.valid_lanes(place));
  }

  sym::Expr slot(const Place& place) const {
    return sym::substitute(sym::flatten(tile_index_, extents_of(tile_index_)), place.indices);
  }

  loop::Expr total(const Place& place) const {
    return scratch_ ? loop::load(scratch_, slot(place) * walk_.lanes() + walk_.lane())
                    : registers_.at(slot(place).offset());
  }

  void set_total(const Place& place, loop::Expr value) {
    if (scratch_) {
      b_.store(scratch_, slot(place) * walk_.lanes() + walk_.lane(), std::move(value));
    } else {
      b_.assign(total(place), std::move(value));
    }
  }

  void reduce(const Place& start) {
    const bool contracts = stage_.anchor->is(ops::prim::kContract);
    const scalar::Op op = contracts ? scalar::Op::kAdd : ops::prim::scalar_op(*stage_.anchor);
    const loop::Expr identity = loop::constant(scalar::identity(op, total_type_));
    if (scratch_) {
      walk_.loops(tile_, start, [&](const Place& place) { set_total(place, identity); });
    } else {
      registers_.resize(sym::product(extents_of(tile_index_)).offset());
      for (loop::Expr& total : registers_) total = b_.declare("total", identity, walk_.lanes());
    }
    const auto add_term = [&](const Place& place) {
      const auto factor = [&](size_t number) { return loop::convert(term(number, place), total_type_); };
      set_total(place, contracts ? loop::multiply_add(factor(0), factor(1), total(place))
                                 : loop::apply(op, {total(place), factor(0)}));
    };
    if (!terms_.values.empty()) walk_.loops(inner_, start, add_term);
    walk_.loops(tile_, start, [&](const Place& place) { store(place, total(place)); });
  }

  const Stage& stage_;
  Nest nest_;
  loop::Builder b_;
  Elements elements_;
  Walk walk_;
  Terms terms_;
  loop::Buffer out_;
  DType total_type_;
  std::vector<Loop> outer_;  // Outside the first reduction loop.
  std::vector<Loop> inner_;  // The others.
  std::vector<Loop> tile_;
  sym::Exprs tile_index_;
  loop::Buffer scratch_;
  loop::Exprs registers_;
};

using Places = std::unordered_map<const graph::Node*, Value>;

Value placed(const Places& places, const Value& value) {
  if (const auto found = places.find(value.get()); found != places.end()) return found->second;
  if (!value->is(graph::kTuple)) return value;
  graph::Values fields;
  for (const Value& field : value->inputs) fields.push_back(placed(places, field));
  return graph::tuple(std::move(fields));
}

}  // namespace

bool is_scheduled(const graph::Node& node) {
  return node.is(graph::kCall) && node.attrs.get<graph::FunctionPtr>("callee")->attrs.has(ops::kScheduleKey);
}

Value lower_scheduled(const graph::Node& call, const graph::Values& arguments, const target::Target& target,
                      const std::function<void(Kernel, const Value&)>& launch) {
  const Schedule schedule(call.attrs.get<graph::FunctionPtr>("callee"));
  const graph::Values tensors = tensors_in(graph::tuple(arguments));
  Places places;
  for (size_t i = 0; i < tensors.size(); ++i) places[schedule.definition().inputs.at(i).get()] = tensors[i];
  for (const Stage* stage : schedule.stages()) {
    const Problem problem{stage->value, schedule.stored_before(*stage), target};
    const Nest& nest = schedule.nest(stage->name);
    Kernel kernel =
        StageEmitter(problem, *stage, nest)
            .run(fmt::format("by hand, {} of {}: {}", stage->name, schedule.name(), to_string(nest)));
    const Value result = graph::parameter(stage->name, stage->value->type);
    places[stage->value.get()] = result;
    for (Value& buffer : kernel.buffers) buffer = placed(places, buffer);
    launch(std::move(kernel), result);
  }
  return placed(places, schedule.definition().result);
}

}  // namespace onefold::kernels
