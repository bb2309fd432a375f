#include "kernels/contract.h"

#include <algorithm>

#include "base/error.h"
#include "base/integer.h"
#include "kernels/axes.h"
#include "kernels/columns.h"
#include "kernels/contract_schedule.h"
#include "kernels/epilogue.h"
#include "kernels/map.h"
#include "kernels/pack.h"
#include "ops/primitives.h"

namespace onefold::kernels {
namespace {

namespace prim = ops::prim;
using graph::Value;

// A longer epilogue would spill the sums anyway. It runs as a loop over the rows, which compiles faster.
constexpr int64_t kMaxUnrolledEpilogue = 8;
// For fewer rows than a tile: three rows cost little more than the loads of the panel do.
constexpr int kThinRows = 3;

bool mentions(const sym::Exprs& list, const sym::Expr& variable) {
  return std::ranges::any_of(list, [&](const sym::Expr& e) { return sym::depends_on(e, variable); });
}

// `a` supplies a scalar for each row, and `b` the vectors. A convolution is no special case: its rows are
// pixels, whose addresses and padding come out of a's index expression.
class ContractGenerator {
 public:
  ContractGenerator(const Problem& problem, Value contraction)
      : problem_(problem),
        node_(std::move(contraction)),
        elements_(problem, b_),
        loops_(fresh_index(prim::loop_extents(*node_))) {}

  std::optional<Kernel> run(const Columns& columns) {
    const auto epilogue =
        find_epilogue(problem_, elements_, node_, {loops_.begin(), loops_.begin() + node_->rank()});
    if (!epilogue) return std::nullopt;
    epilogue_ = *epilogue;
    column_ = loops_[columns.loop];
    b_node_ = node_->inputs[columns.operand];
    b_index_ = operand_index(columns.operand);
    a_value_ = elements_.at(node_->inputs[1 - columns.operand], operand_index(1 - columns.operand));
    b_value_ = elements_.at(b_node_, b_index_);
    sort_axes();
    choose();
    emit();
    return elements_.finish("contraction, " + schedule_.str(), sym::product(prim::loop_extents(*node_)) * 2);
  }

 private:
  sym::Exprs operand_index(size_t operand) const {
    sym::Exprs index;
    for (const int64_t loop : loops_of(*node_, operand)) index.push_back(loops_[loop]);
    return index;
  }

  bool a_is_load() const { return a_value_->kind == loop::ExprNode::Kind::kLoad; }

  void sort_axes() {
    for (int64_t i = 0; i < std::ssize(loops_); ++i) {
      const sym::Expr& axis = loops_[i];
      if (axis.is_constant() || axis == column_) continue;
      if (i >= node_->rank()) {
        summed_.push_back(axis);
      } else {
        (mentions(b_index_, axis) ? batch_ : rows_).push_back(axis);
      }
    }
    // The innermost loop should meet no padding, and take the shortest steps.
    const auto outwardness = [&](const sym::Expr& axis) {
      const auto stride = a_is_load() ? sym::stride_of(a_value_->index, axis) : std::nullopt;
      return std::pair(mentions(a_value_->guard, axis),
                       stride && stride->is_constant() ? std::abs(stride->offset()) : INT64_MAX);
    };
    std::ranges::stable_sort(summed_, std::greater(), outwardness);

    sym::Exprs uses = loop::indices_in(a_value_);
    if (!problem_.is_constant(b_node_))
      std::ranges::copy(loop::indices_in(b_value_), std::back_inserter(uses));
    sym::Bindings renaming;
    depth_ = merge_axes(summed_, uses, renaming);
    if (depth_.empty()) depth_.push_back(sym::index("axis", 1));
    a_value_ = loop::substitute(a_value_, {renaming});
    b_value_ = loop::substitute(b_value_, {renaming});
  }

  sym::Bindings row_at(const sym::Expr& row) const {
    return sym::bind(rows_, sym::unflatten(row, extents_of(rows_)));
  }

  void choose() {
    sizes_ = {.batch = sym::product(extents_of(batch_)),
              .rows = sym::product(extents_of(rows_)),
              .columns = extent_of(column_),
              .outer_depth = extent_of(depth_[0]),
              .inner_depth = sym::product(extents_of({depth_.begin() + 1, depth_.end()})),
              .constant_b = problem_.is_constant(b_node_)};
    const sym::Expr row = sym::index("row", sizes_.rows);
    const auto row_stride = sym::stride_of(sym::substitute(a_value_->index, row_at(row)), row);
    if (a_is_load() && a_value_->guard.empty() && row_stride) sizes_.row_stride = row_stride->constant();
    schedule_ = choose_schedule(sizes_, problem_.target);
  }

  void emit() {
    const TileShape& shape = schedule_.tile;
    const sym::Expr panels = sym::ceil_div(sizes_.columns, shape.width());
    const TileBlocks blocks(sym::ceil_div(sizes_.rows, shape.rows), schedule_.block_tiles,
                            sym::estimate(panels * sizes_.batch) % 2 == 1);
    sym::Exprs task = extents_of(batch_);
    task.insert(task.end(), {blocks.count(), panels});
    task = b_.tasks(task);
    const sym::Exprs batch(task.begin(), task.end() - 2);

    fixed_ = sym::bind(batch_, batch);
    first_column_ = task.back() * shape.width();
    const TileBlocks::Range tiles = blocks.tiles_of(b_, task[task.size() - 2]);
    const sym::Expr panel = sym::flatten(batch, extents_of(batch_)) * panels + task.back();

    chunks_ = sym::max(sym::ceil_div(sizes_.outer_depth, schedule_.chunk), 1);
    if (chunks_ != 1)
      partial_sums_ =
          b_.scratch("partial", DType::kF32, (schedule_.block_tiles + 1) * shape.rows * shape.width());
    b_.loop("chunk", chunks_, [&](const sym::Expr& chunk) {
      chunk_ = chunk;
      steps_ = extents_of(depth_);
      steps_[0] = sym::min(schedule_.chunk, sizes_.outer_depth - chunk * schedule_.chunk);
      if (sizes_.constant_b) {
        find_packed_chunk(panel, tiles.count);
      } else {
        pack_chunk();
      }
      emit_tiles(tiles.first, tiles.count);
    });
  }

  sym::Expr chunk_floats() const { return schedule_.chunk * sizes_.inner_depth * schedule_.tile.width(); }

  sym::Bindings depth_at(sym::Exprs step) const {
    step[0] = step[0] + chunk_ * schedule_.chunk;
    return sym::bind(depth_, step);
  }

  void find_packed_chunk(const sym::Expr& panel, const sym::Expr& tile_count) {
    const int64_t width = schedule_.tile.width();
    const Value packed = pack_panels(b_node_, b_index_, batch_, summed_, column_, width);
    panel_ = b_.alias("panel", elements_.buffer(packed),
                      panel * sizes_.outer_depth * sizes_.inner_depth * width + chunk_ * chunk_floats());
    const int64_t typical_tiles = std::clamp<int64_t>(
        ceil_div(sym::estimate(sizes_.rows), schedule_.tile.rows), 2, schedule_.block_tiles + 2);
    if (schedule_.prefetch) prefetch_.emplace(b_, width, tile_count, typical_tiles);
  }

  void pack_chunk() {
    const int64_t width = schedule_.tile.width();
    panel_ = b_.scratch("panel", DType::kF32, chunk_floats());
    sym::Exprs index = fresh_index(steps_);
    const sym::Expr column = sym::index("axis", sym::min(width, sizes_.columns - first_column_));
    const loop::Expr value = loop::substitute(
        b_value_, {fixed_ + depth_at(index) + sym::Bindings{{column_, first_column_ + column}}});
    const sym::Expr offset = sym::flatten(index, steps_) * width + column;
    index.push_back(column);
    emit_assignment(b_, problem_.target, {index, panel_, offset, value});
  }

  void emit_tiles(const sym::Expr& first_tile, const sym::Expr& count) {
    const int height = schedule_.tile.rows;
    const sym::Expr& rows = sizes_.rows;
    const auto whole_tiles = [&] {
      b_.loop("tile", count, [&](const sym::Expr& tile) {
        const sym::Expr start = tile_start(b_, first_tile + tile, height, rows);
        emit_tile(schedule_.tile, tile, [&](const sym::Expr& r) { return start + r; });
      });
    };
    const auto thin_tiles = [&] {
      TileShape thin = schedule_.tile;
      thin.rows = std::min(height, kThinRows);
      b_.loop("tile", sym::ceil_div(rows, thin.rows), [&](const sym::Expr& tile) {
        emit_tile(thin, tile, [&](const sym::Expr& r) {
          return b_.let("row", sym::min(tile * thin.rows + r, rows - 1), rows);
        });
      });
    };
    b_.branch(empty_or_at_least(rows, height) ? loop::Guard() : loop::Guard{rows - height}, whole_tiles,
              thin_tiles);
  }

  using RowOf = std::function<sym::Expr(const sym::Expr&)>;

  void emit_tile(const TileShape& shape, const sym::Expr& number, const RowOf& row_of) {
    std::vector<sym::Bindings> rows;
    for (int r = 0; r < shape.rows; ++r) rows.push_back(fixed_ + row_at(row_of(r)));
    b_.branch({chunk_ + 1 - chunks_}, [&] { prefetch_epilogue(shape, row_of); });
    Tile tile(b_, shape);
    const sym::Expr parked = number * shape.rows * shape.width();

    b_.loops("k", {steps_.begin(), steps_.end() - 1},
             [&](const sym::Exprs& outer) { emit_inner_loop(tile, number, rows, outer); });
    b_.branch({chunk_ - 1}, [&] { tile.add(partial_sums_, parked, shape.width()); });
    b_.branch(
        {chunks_ - chunk_ - 2}, [&] { tile.store(partial_sums_, parked, shape.width()); },
        [&] { emit_epilogue(tile, shape, rows, row_of); });
  }

  // The tile's sums take long enough for the lines that its epilogue touches to arrive meanwhile.
  void prefetch_epilogue(const TileShape& shape, const RowOf& row_of) {
    b_.loop("r", shape.rows, [&](const sym::Expr& r) {
      epilogue_.prefetch(b_, fixed_ + row_at(row_of(r)) + sym::Bindings{{column_, first_column_}}, column_,
                         shape.width());
    });
  }

  void emit_inner_loop(Tile& tile, const sym::Expr& number, const std::vector<sym::Bindings>& rows,
                       const sym::Exprs& outer) {
    const auto step_at = [&](const sym::Expr& k) {
      sym::Exprs step = outer;
      step.push_back(k);
      return step;
    };
    // Where padding depends only on the outer loops, each row gets a pointer: to its data, or to zeros.
    std::vector<loop::Buffer> pointers;
    if (!sizes_.row_stride && a_is_load() && !mentions(a_value_->guard, depth_.back()) &&
        sym::stride_of(a_value_->index, depth_.back()) == sym::Expr(1) &&
        extent_of(depth_.back()).is_constant()) {
      for (const sym::Bindings& row : rows) {
        const sym::Bindings start = row + depth_at(step_at(0));
        pointers.push_back(b_.alias("row", a_value_->buffer, sym::substitute(a_value_->index, start),
                                    sym::substitute(a_value_->guard, start), zeros()));
      }
    }
    b_.loop("k", steps_.back(), [&](const sym::Expr& k) {
      const sym::Expr step = sym::flatten(step_at(k), steps_);
      if (prefetch_)
        prefetch_->emit(panel_, chunk_floats(), number * schedule_.chunk * sizes_.inner_depth + step);
      const sym::Bindings depth = depth_at(step_at(k));
      const auto scalar = [&](int r) {
        return pointers.empty() ? loop::substitute(a_value_, {rows[r] + depth}) : loop::load(pointers[r], k);
      };
      tile.step(scalar, panel_, step * schedule_.tile.width());
    });
  }

  loop::Buffer zeros() {
    if (!zeros_) zeros_ = elements_.buffer(zero_floats(extent_of(depth_.back()).offset()));
    return zeros_;
  }

  void emit_epilogue(Tile& tile, const TileShape& shape, const std::vector<sym::Bindings>& rows,
                     const RowOf& row_of) {
    const auto finish_row = [&](const sym::Bindings& row, const Tile::Operand& sum) {
      for (int v = 0; v < shape.vectors; ++v) {
        const sym::Expr column = first_column_ + shape.column(v);
        epilogue_.emit(b_, row + sym::Bindings{{column_, column}}, loop::below(column, sizes_.columns),
                       sum(v));
      }
    };
    if (loop::cost(epilogue_.value) <= kMaxUnrolledEpilogue &&
        sym::stride_of(epilogue_.offset, column_) == sym::Expr(1)) {
      for (int r = 0; r < shape.rows; ++r) finish_row(rows[r], [&](int v) { return tile.at(r, v); });
      return;
    }
    const loop::Buffer sums = b_.scratch("sums", DType::kF32, shape.rows * shape.width());
    tile.store(sums, 0, shape.width());
    b_.loop("r", shape.rows, [&](const sym::Expr& r) {
      finish_row(fixed_ + row_at(row_of(r)),
                 [&](int v) { return loop::load(sums, r * shape.width() + shape.column(v)); });
    });
  }

  const Problem& problem_;
  Value node_;
  loop::Builder b_;
  Elements elements_;
  sym::Exprs loops_;

  Epilogue epilogue_;
  loop::Expr a_value_;
  loop::Expr b_value_;
  Value b_node_;
  sym::Exprs b_index_;
  sym::Exprs batch_;
  sym::Exprs rows_;
  sym::Expr column_;
  sym::Exprs summed_;  // In the order of the loops.
  sym::Exprs depth_;   // The same, with contiguous runs merged.
  ContractSizes sizes_;
  ContractSchedule schedule_;

  // Where the statements being written stand.
  sym::Bindings fixed_;
  sym::Expr first_column_;
  sym::Expr chunks_;
  sym::Expr chunk_;
  sym::Exprs steps_;  // The extents of depth_ within this chunk.
  std::optional<PrefetchShare> prefetch_;
  loop::Buffer panel_;
  loop::Buffer partial_sums_;
  loop::Buffer zeros_;
};

}  // namespace

std::optional<Kernel> contract_kernel(const Problem& problem, const Value& contraction) {
  const auto columns = choose_columns(problem, *contraction);
  if (!columns) throw InternalError("{} has no columns to make vectors of", graph::describe(*contraction));
  return ContractGenerator(problem, contraction).run(*columns);
}

}  // namespace onefold::kernels
