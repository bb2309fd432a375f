#include "kernels/attention.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/integer.h"
#include "graph/function.h"
#include "graph/structure.h"
#include "kernels/axes.h"
#include "kernels/epilogue.h"
#include "kernels/map.h"
#include "kernels/math.h"
#include "kernels/polynomial.h"
#include "kernels/tile.h"
#include "ops/matmul.h"

namespace onefold::kernels {
namespace {

using float32::real;
using graph::Value;
using scalar::Op;

constexpr int kRows = 6;
// A thread packs a head's keys and values once for all the tasks of that head that it takes in a row.
constexpr int64_t kGroupsPerTask = 2;
// The tiles of a group use each piece of the keys and values in turn, so long ones leave L2 only once for
// all.
constexpr int64_t kGroupRows = int64_t{4} * kRows;
constexpr int64_t kKeysPerChunk = 256;

sym::Exprs with(sym::Exprs index, const sym::Expr& row, const sym::Expr& column) {
  index.insert(index.end(), {row, column});
  return index;
}

class AttentionGenerator {
 public:
  AttentionGenerator(const Problem& problem, const Value& node)
      : problem_(problem),
        node_(node),
        operands_(ops::attention_operands(*node)),
        elements_(problem, b_),
        batch_shape_(node->shape().begin(), node->shape().end() - 2),
        queries_(node->shape().end()[-2]),
        keys_(operands_.k->shape().end()[-2]),
        depth_(operands_.k->shape().back()),
        width_(node->shape().back().offset()),
        lanes_(problem.target.float_lanes()),
        key_tile_{kRows, (problem.target.vector_registers - 1) / (kRows + 1), lanes_},
        value_tile_(key_tile_),
        // An odd number of vectors apart, rows do not fall into the same cache sets.
        row_stride_((sym::ceil_div(keys_, 2 * lanes_) * 2 + 1) * lanes_) {
    const int64_t vectors = ceil_div(width_, lanes_);
    value_tile_.vectors = static_cast<int>(ceil_div(vectors, ceil_div(vectors, key_tile_.vectors)));
  }

  std::optional<Kernel> run() {
    index_ = fresh_index(node_->shape());
    const auto epilogue = find_epilogue(problem_, elements_, node_, index_);
    if (!epilogue) return std::nullopt;
    epilogue_ = *epilogue;
    allocate();

    const sym::Expr groups = sym::ceil_div(queries_, kGroupRows);
    sym::Exprs task = batch_shape_;
    task.push_back(sym::ceil_div(groups, kGroupsPerTask));
    head_ = b_.tasks(task);
    const sym::Expr first = head_.back() * kGroupsPerTask;
    head_.pop_back();
    b_.once(sym::flatten(head_, batch_shape_), [&] { pack_keys_and_values(); });
    b_.loop("group", sym::min(kGroupsPerTask, groups - first), [&](const sym::Expr& group) {
      first_query_ = b_.let("query", (first + group) * kGroupRows, queries_);
      rows_ = sym::min(kGroupRows, queries_ - first_query_);
      multiply_by_keys();
      apply_scores();
      exponentiate();
      multiply_by_values();
    });
    return elements_.finish(fmt::format("attention, {} queries at a time, {} x {} tiles in registers",
                                        kGroupRows, kRows, key_tile_.width()),
                            sym::product(batch_shape_) * queries_ * keys_ * (depth_ + width_) * 2);
  }

 private:
  sym::Expr key_panels() const { return sym::ceil_div(keys_, key_tile_.width()); }
  int64_t value_panels() const { return ceil_div(width_, value_tile_.width()); }

  void allocate() {
    const auto floats = [&](std::string_view name, const sym::Expr& count) {
      return b_.scratch(name, DType::kF32, count);
    };
    packed_queries_ = floats("queries", kGroupRows * depth_);
    packed_keys_ = floats("keys", key_panels() * depth_ * key_tile_.width());         // [panel, depth, key]
    packed_values_ = floats("values", value_panels() * keys_ * value_tile_.width());  // [panel, key, column]
    scores_ = floats("scores", kGroupRows * row_stride_);
    peaks_ = floats("peaks", kGroupRows);
    totals_ = floats("totals", kGroupRows);
    sums_ = floats("sums", kGroupRows * value_tile_.width());
  }

  // packed[panel, i, j] = element(i, panel * width + j)
  void pack(const loop::Buffer& packed, const sym::Expr& height, const sym::Expr& columns, int64_t width,
            const std::function<loop::Expr(const sym::Expr&, const sym::Expr&)>& element) {
    const sym::Exprs whole = fresh_index({height, columns});
    const loop::Expr value = element(whole[0], whole[1]);
    b_.loop("panel", sym::ceil_div(columns, width), [&](const sym::Expr& panel) {
      const sym::Expr j = sym::index("axis", sym::min(width, columns - panel * width));
      emit_assignment(b_, problem_.target,
                      {{whole[0], j},
                       packed,
                       (panel * height + whole[0]) * width + j,
                       loop::substitute(value, {{{whole[1], panel * width + j}}})});
    });
  }

  void pack_keys_and_values() {
    pack(packed_keys_, depth_, keys_, key_tile_.width(), [&](const sym::Expr& d, const sym::Expr& key) {
      return elements_.at(operands_.k, with(head_, key, d));
    });
    pack(packed_values_, keys_, width_, value_tile_.width(),
         [&](const sym::Expr& key, const sym::Expr& column) {
           return elements_.at(operands_.v, with(head_, key, column));
         });
  }

  void for_each_tile(const loop::Builder::IndexBody& body) {
    b_.loop("tile", sym::ceil_div(rows_, kRows), [&](const sym::Expr& tile) { body(tile * kRows); });
  }

  // Rows past the last query, and lanes past the last key, hold rubbish that reaches no result.
  void multiply_by_keys() {
    const sym::Exprs at = fresh_index({rows_, depth_});
    emit_assignment(b_, problem_.target,
                    {at, packed_queries_, at[0] * depth_ + at[1],
                     elements_.at(operands_.q, with(head_, first_query_ + at[0], at[1]))});
    const int64_t width = key_tile_.width();
    const auto multiply = [&](const TileShape& shape, const sym::Expr& panel, const sym::Expr& column) {
      for_each_tile([&](const sym::Expr& row) {
        Tile tile(b_, shape);
        b_.loop("d", depth_, [&](const sym::Expr& d) {
          tile.step([&](int r) { return loop::load(packed_queries_, (row + r) * depth_ + d); }, packed_keys_,
                    (panel * depth_ + d) * width + column);
        });
        tile.store(scores_, row * row_stride_ + panel * width + column, row_stride_);
      });
    };
    const sym::Expr vectors = sym::ceil_div(keys_, lanes_);
    const sym::Expr whole_panels = sym::floor_div(vectors, key_tile_.vectors);
    b_.loop("panel", whole_panels, [&](const sym::Expr& panel) { multiply(key_tile_, panel, 0); });
    b_.loop("v", vectors - whole_panels * key_tile_.vectors,
            [&](const sym::Expr& v) { multiply({kRows, 1, lanes_}, whole_panels, v * lanes_); });
  }

  // Scales and masks the products in place, and finds each row's peak. Lanes past the last key become -inf.
  void apply_scores() {
    const Value products =
        graph::parameter("products", graph::Type::tensor(DType::kF32, with(batch_shape_, queries_, keys_)));
    graph::Values inputs = node_->inputs;
    inputs.push_back(products);
    const loop::Expr product = loop::local("product", DType::kF32, 1);
    elements_.define(products, [product] { return loop::Expr(product); });
    score_graph_ = graph::expand_fully(ops::attention_scores(operands_, products), inputs);
    const sym::Exprs at = fresh_index({queries_, keys_});
    const loop::Expr score = elements_.at(score_graph_, with(head_, at[0], at[1]));

    // Under a finite peak, a fully masked row has weights of 0 and not NaN.
    const double least_peak = operands_.masked_to_zero ? std::numeric_limits<float>::lowest() : -INFINITY;
    b_.loop("r", rows_, [&](const sym::Expr& r) {
      const loop::Expr peak = b_.declare("peak", real(least_peak), lanes_);
      b_.loop("v", sym::ceil_div(keys_, lanes_), [&](const sym::Expr& v) {
        emit_vector(b_, v, lanes_, keys_, [&](const sym::Expr& key, const loop::Guard& guard) {
          const sym::Expr place = r * row_stride_ + key;
          const loop::Expr value = loop::substitute(
              score,
              {sym::bind(at, {first_query_ + r, key}), guard, {{product, loop::load(scores_, place)}}});
          const loop::Expr kept =
              b_.declare("score", loop::select(loop::holds(guard), value, real(-INFINITY)));
          b_.store(scores_, place, kept);
          // This passes over NaN, which reaches the total anyway.
          b_.assign(peak, loop::select(loop::less(peak, kept), kept, peak));
        });
      });
      b_.store(peaks_, r, loop::reduce_lanes(Op::kMaximum, peak));
    });
  }

  void exponentiate() {
    b_.loop("r", rows_, [&](const sym::Expr& r) {
      const loop::Expr peak = b_.declare("peak", loop::load(peaks_, r), lanes_);
      const loop::Expr total = b_.declare("total", real(0), lanes_);
      b_.loop("v", sym::ceil_div(keys_, lanes_), [&](const sym::Expr& v) {
        const sym::Expr place = r * row_stride_ + v * lanes_ + sym::lane(lanes_);
        const loop::Expr weight = b_.declare("weight", exp_of_nonpositive(loop::load(scores_, place) - peak));
        b_.store(scores_, place, weight);
        b_.assign(total, total + weight);
      });
      b_.store(totals_, r, loop::reduce_lanes(Op::kAdd, total));
    });
  }

  void multiply_by_values() {
    const int64_t width = value_tile_.width();
    b_.loop("panel", value_panels(), [&](const sym::Expr& panel) {
      b_.loop("chunk", sym::max(sym::ceil_div(keys_, kKeysPerChunk), 1), [&](const sym::Expr& chunk) {
        for_each_tile([&](const sym::Expr& row) {
          Tile tile(b_, value_tile_);

          b_.loop("key", sym::min(kKeysPerChunk, keys_ - chunk * kKeysPerChunk), [&](const sym::Expr& step) {
            const sym::Expr key = chunk * kKeysPerChunk + step;
            tile.step([&](int r) { return loop::load(scores_, (row + r) * row_stride_ + key); },
                      packed_values_, (panel * keys_ + key) * width);
          });
          b_.branch({chunk - 1}, [&] { tile.add(sums_, row * width, width); });
          tile.store(sums_, row * width, width);
        });
      });
      b_.loop("r", rows_, [&](const sym::Expr& r) {
        // The peak's own weight is 1, so only a row with no keys to keep has a smaller total.
        const loop::Expr total =
            b_.declare("total", loop::apply(Op::kMaximum, {loop::load(totals_, r), real(1)}));
        const loop::Expr scale = b_.declare("scale", real(1) / total);
        for (int v = 0; v < value_tile_.vectors; ++v) {
          loop::Expr result = loop::load(sums_, r * width + value_tile_.column(v)) * scale;
          if (operands_.nan_to_zero)
            result = loop::select(loop::apply(Op::kEqual, {total, total}), result, real(0));
          const sym::Expr column = panel * width + value_tile_.column(v);
          epilogue_.emit(b_, sym::bind(index_, with(head_, first_query_ + r, column)),
                         loop::below(column, width_), result);
        }
      });
    });
  }

  const Problem& problem_;
  Value node_;
  ops::Attention operands_;
  loop::Builder b_;
  Elements elements_;
  graph::Shape batch_shape_;
  sym::Expr queries_;
  sym::Expr keys_;
  sym::Expr depth_;
  int64_t width_;
  int lanes_;
  TileShape key_tile_;
  TileShape value_tile_;
  sym::Expr row_stride_;
  sym::Exprs index_;
  Epilogue epilogue_;
  Value score_graph_;  // Kept alive, since elements_ knows nodes by their address.
  loop::Buffer packed_queries_, packed_keys_, packed_values_, scores_, peaks_, totals_, sums_;

  // Where the statements being written stand.
  sym::Exprs head_;
  sym::Expr first_query_;
  sym::Expr rows_;
};

}  // namespace

bool has_attention_kernel(const graph::Node& node) {
  if (!node.is(ops::kAttention) || node.dtype() != DType::kF32 ||
      node.shape().back().constant().value_or(0) < 2)
    return false;
  const auto has_whole_batch = [&](const Value& operand) {
    return operand->rank() == node.rank() &&
           std::equal(node.shape().begin(), node.shape().end() - 2, operand->shape().begin());
  };
  return std::all_of(node.inputs.begin(), node.inputs.begin() + 3, has_whole_batch);
}

std::optional<Kernel> attention_kernel(const Problem& problem, const Value& attention) {
  return AttentionGenerator(problem, attention).run();
}

}  // namespace onefold::kernels
