#include "kernels/reduce_across.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/integer.h"
#include "kernels/axes.h"

namespace onefold::kernels {
namespace {

using Kind = loop::ExprNode::Kind;

// A window's innermost axis is unrolled up to this size, so that neighbouring results share their loads.
constexpr int64_t kMaxUnrolledWindow = 7;
constexpr int64_t kLongestStrip = 8;
constexpr int64_t kCheapTerm = 8;
// From this many steps on, results share no loads, and each step should use several adjacent cache lines.
constexpr int64_t kLongReduction = 64;
constexpr int64_t kPrefetchSteps = 8;

// The conditions outside which a term is padding, and adds nothing.
loop::Guard padding_guard(const Reduction::Pass& pass, const loop::Expr& term) {
  if (pass.op == scalar::Op::kAdd && term->kind == Kind::kLoad) return term->guard;
  if (term->kind != Kind::kApply) return {};
  const loop::Exprs& operands = term->operands;
  if (pass.op == scalar::Op::kAdd && term->op == scalar::Op::kMultiply && operands[0]->kind == Kind::kLoad &&
      operands[1]->kind == Kind::kLoad) {
    return operands[0]->guard & operands[1]->guard;
  }
  const bool fills_with_identity = term->op == scalar::Op::kSelect && operands[0]->kind == Kind::kHolds &&
                                   operands[2]->kind == Kind::kConstant &&
                                   operands[2]->number.as_double() == pass.identity()->number.as_double();
  return fills_with_identity ? operands[0]->guard : loop::Guard();
}

// How many neighbouring results to compute at once: the count that repeats least work in a last, overlapping
// tile.
int64_t choose_strip(const sym::Expr& extent, int64_t most) {
  if (!extent.is_constant()) return sym::estimate(extent) >= most ? most / 2 : 1;
  const int64_t size = std::max<int64_t>(extent.offset(), 1);
  return ceil_div(size, ceil_div(size, most));
}

class LaneReducer {
 public:
  LaneReducer(loop::Builder& builder, const target::Target& target, const Reduction& reduction,
              sym::Expr axis)
      : b_(builder), r_(reduction), axis_(std::move(axis)), outer_(r_.kept), window_loops_(r_.reduced) {
    std::erase(outer_, axis_);
    if (!axis_.is_constant()) width_ = extent_of(axis_);
    lanes_ = lanes_for(width_, target.float_lanes());
    const bool is_simple =
        r_.passes.size() == 1 && !r_.keeps_shape && loop::cost(r_.passes[0].term) <= kCheapTerm;
    if (!r_.reduced.empty() && sym::estimate(extent_of(r_.reduced.back())) >= kLongReduction) {
      vectors_ = choose_strip(sym::ceil_div(width_, lanes_), is_simple ? 8 : 4);
      prefetches_ = true;
      return;
    }
    if (!is_simple) return;
    if (!outer_.empty()) {
      strip_axis_ = outer_.back();
      outer_.pop_back();
      length_ = extent_of(strip_axis_);
    }
    if (!r_.reduced.empty() &&
        extent_of(r_.reduced.back()).constant().value_or(INT64_MAX) <= kMaxUnrolledWindow) {
      unrolled_axis_ = r_.reduced.back();
      window_loops_.pop_back();
      taps_ = extent_of(unrolled_axis_).offset();
    }
    // A register for each sum and each tap's weight, and two for the data.
    strip_ = choose_strip(length_, std::min(kLongestStrip, target.vector_registers - taps_ - 2));
    streams_ = taps_ > 1 && strip_ > 1 &&
               sym::estimate(sym::product(extents_of(r_.kept))) * byte_size(r_.out->dtype) > target.l2_bytes;
  }

  std::string emit() {
    sym::Exprs extents = extents_of(outer_);
    extents.push_back(sym::ceil_div(length_, strip_));
    extents.push_back(sym::ceil_div(width_, vectors_ * lanes_));
    emit_tasks(b_, extents, r_.cost() * strip_ * vectors_, [&](const sym::Exprs& point) {
      const sym::Bindings outer = sym::bind(outer_, {point.begin(), point.end() - 2});
      const sym::Exprs positions = strip_positions(point[point.size() - 2]);
      const auto compute = [&](bool guarded) {
        std::vector<loop::Substitution> results;
        for (const sym::Expr& along : positions) {
          for (int64_t v = 0; v < vectors_; ++v) {
            const sym::Expr position = (point.back() * vectors_ + v) * lanes_ + sym::lane(lanes_);
            results.push_back({outer + sym::Bindings{{strip_axis_, along}, {axis_, position}},
                               guarded ? loop::below(position, width_) : loop::Guard()});
          }
        }
        if (streams_) prefetch_next_strip(results);
        for (const Reduction::Pass& pass : r_.passes) run_pass(pass, results);
        store_results(results);
      };
      b_.branch(
          loop::below(point.back(), sym::floor_div(width_, vectors_ * lanes_)), [&] { compute(false); },
          [&] { compute(true); });
    });
    return fmt::format("{} results x {} lanes at once", strip_, vectors_ * lanes_);
  }

 private:
  sym::Exprs strip_positions(const sym::Expr& tile) {
    const bool overlaps = empty_or_at_least(length_, strip_);
    const sym::Expr start = overlaps ? tile_start(b_, tile, strip_, length_) : tile * strip_;
    sym::Exprs positions;
    for (int64_t i = 0; i < strip_; ++i)
      positions.push_back(overlaps ? start + i : b_.let("at", sym::min(start + i, length_ - 1), length_));
    return positions;
  }

  // A strip touches many lines that lie far apart, which the CPU does not foresee. Of the window, only the
  // last row is new.
  void prefetch_next_strip(const std::vector<loop::Substitution>& results) {
    sym::Bindings last_row;
    for (const sym::Expr& axis : window_loops_) last_row.emplace_back(axis, extent_of(axis) - 1);
    loop::for_each_node(r_.passes[0].term, [&](const loop::Expr& node) {
      if (node->kind != Kind::kLoad || !sym::depends_on(node->index, strip_axis_)) return;
      const bool skips =
          sym::stride_of(node->index, strip_axis_) != sym::stride_of(node->index, unrolled_axis_);
      for (const loop::Substitution& result : results) {
        for (int tap = 0; tap < (skips ? 2 : 1); ++tap)
          prefetch_ahead(b_, node, axis_, strip_axis_, strip_,
                         result.indices + last_row + sym::Bindings{{unrolled_axis_, tap}});
      }
    });
    for (const loop::Substitution& result : results)
      prefetch_ahead(b_, loop::load(r_.out, r_.offset), axis_, strip_axis_, strip_, result.indices);
  }

  // Each pair of a tap and a result. Those that read one element follow one another, so it is soon out of its
  // register.
  std::vector<std::pair<int64_t, size_t>> steps_in_memory_order(const Reduction::Pass& pass,
                                                                size_t results) const {
    int64_t tap_stride = 1;
    int64_t result_stride = 0;
    loop::for_each_node(pass.term, [&](const loop::Expr& node) {
      if (taps_ == 1 || strip_ == 1 || node->kind != Kind::kLoad ||
          !sym::depends_on(node->index, strip_axis_))
        return;
      tap_stride = std::abs(sym::stride_of(node->index, unrolled_axis_).value_or(0).constant().value_or(0));
      result_stride = std::abs(sym::stride_of(node->index, strip_axis_).value_or(0).constant().value_or(0));
    });
    std::vector<std::pair<int64_t, size_t>> steps;
    for (int64_t tap = 0; tap < taps_; ++tap) {
      for (size_t i = 0; i < results; ++i) steps.emplace_back(tap, i);
    }
    std::ranges::stable_sort(steps, {}, [&](const auto& step) {
      return (step.first * tap_stride) + (static_cast<int64_t>(step.second) * result_stride);
    });
    return steps;
  }

  void run_pass(const Reduction::Pass& pass, std::vector<loop::Substitution>& results) {
    loop::Exprs sums(results.size());
    for (loop::Expr& sum : sums) sum = b_.declare("sum", pass.identity(), lanes_);
    // A whole row of the window that lies in the padding is skipped.
    loop::Guard row_inside = padding_guard(pass, pass.term);
    std::erase_if(row_inside, [&](const sym::Expr& e) {
      return sym::depends_on(e, axis_) || sym::depends_on(e, strip_axis_) ||
             sym::depends_on(e, unrolled_axis_);
    });
    b_.loops("r", extents_of(window_loops_), [&](const sym::Exprs& point) {
      const sym::Bindings row = sym::bind(window_loops_, point);
      b_.branch(sym::substitute(row_inside, results[0].indices + row), [&] {
        for (const auto& [tap, i] : steps_in_memory_order(pass, results.size())) {
          loop::Substitution at = results[i];
          at.indices = at.indices + row + sym::Bindings{{unrolled_axis_, tap}};
          at.known = row_inside;
          if (prefetches_)
            prefetch_ahead(b_, pass.term, axis_, r_.reduced.back(), kPrefetchSteps, at.indices);
          b_.assign(sums[i], pass.accumulate(sums[i], loop::substitute(pass.term, at)));
        }
      });
    });
    for (size_t i = 0; i < results.size(); ++i)
      results[i].values.emplace_back(pass.total, loop::convert(sums[i], pass.total->dtype));
  }

  void store_results(const std::vector<loop::Substitution>& results) {
    const sym::Exprs axes = r_.keeps_shape ? r_.reduced : sym::Exprs();
    b_.loops("r", extents_of(axes), [&](const sym::Exprs& point) {
      for (loop::Substitution at : results) {
        at.indices = at.indices + sym::bind(axes, point);
        b_.store(r_.out, sym::substitute(r_.offset, at.indices), loop::substitute(r_.value, at), at.guard);
      }
    });
  }

  loop::Builder& b_;
  const Reduction& r_;
  sym::Expr axis_;  // Its extent is width_, and it is cut into vectors of lanes_.
  sym::Expr width_ = 1;
  int lanes_ = 1;
  int64_t vectors_ = 1;  // Computed together.
  bool prefetches_ = false;
  bool streams_ = false;  // A window slides over more data than L2 holds.
  sym::Expr strip_axis_;  // Its extent is length_, and strip_ of its positions are computed together.
  sym::Expr length_ = 1;
  int64_t strip_ = 1;
  sym::Exprs outer_;
  sym::Exprs window_loops_;
  sym::Expr unrolled_axis_;
  int64_t taps_ = 1;
};

}  // namespace

std::string emit_reduce_across(loop::Builder& builder, const target::Target& target,
                               const Reduction& reduction, const sym::Expr& axis) {
  return LaneReducer(builder, target, reduction, axis).emit();
}

}  // namespace onefold::kernels
