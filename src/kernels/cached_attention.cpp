#include "kernels/cached_attention.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/cache_line.h"
#include "base/integer.h"
#include "graph/structure.h"
#include "kernels/append.h"
#include "kernels/attention.h"
#include "kernels/attention_rows.h"
#include "kernels/axes.h"
#include "kernels/epilogue.h"
#include "kernels/math.h"
#include "kernels/polynomial.h"

namespace onefold::kernels {
namespace {

using float32::real;
using graph::Value;
using scalar::Op;

constexpr int64_t kGroupRows = AttentionRows::kMostRows;
// Keys are split until there are this many tasks, but not so finely that merging takes a share of the time.
constexpr int64_t kTasksWanted = 32;
constexpr int64_t kFewestBlocks = 2;
// The scores of a group stay in L2, and scratch memory does not grow with the context.
constexpr int64_t kMostBlocks = 32;

// The rows of a head are its queries, each repeated for the query heads that share it.
struct Sizes {
  Sizes(const graph::Node& node, int64_t sharing)
      : sharing(sharing),
        heads(node.shape().begin(), node.shape().end() - 2),
        rows(node.shape().end()[-2] * sharing),
        keys(node.inputs[1]->shape().end()[-2]),
        depth(node.inputs[1]->shape().back()),
        width(node.shape().back().offset()) {
    if (sharing > 1) heads.back() = heads.back().offset() / sharing;
    const sym::Expr blocks = sym::ceil_div(keys, kBlockLength);
    const sym::Expr even_share =
        sym::ceil_div(blocks * sym::product(heads) * sym::ceil_div(rows, kGroupRows), kTasksWanted);
    split_blocks = sym::min(sym::max(even_share, kFewestBlocks), kMostBlocks);
    splits = sym::max(sym::ceil_div(blocks, split_blocks), 1);
  }

  // A part is a row's weighted sum over one split, then its peak, then its total.
  int64_t part_floats() const { return width + 2; }

  int64_t sharing;
  graph::Shape heads;
  sym::Expr rows;
  sym::Expr keys;
  sym::Expr depth;
  int64_t width;
  sym::Expr split_blocks;
  sym::Expr splits;
};

// Whether vectors of k along the keys, or of v along the columns, are plain loads from blocks.
bool reads_blocks(const Problem& problem, const Value& operand, bool along_keys) {
  loop::Builder unused;
  Elements elements(problem, unused);
  sym::Exprs index = fresh_index(operand->shape());
  const sym::Expr within = sym::index("axis", kBlockLength);
  const sym::Expr block = sym::index("axis", sym::ceil_div(operand->shape().end()[-2], kBlockLength));
  index.end()[-2] = block * kBlockLength + within;
  const loop::Expr value = elements.at(operand, index);
  int loads = 0;
  bool plain = true;
  loop::for_each_node(value, [&](const loop::Expr& node) {
    if (node->kind != loop::ExprNode::Kind::kLoad) return;
    const auto holds_it = [&](const Value& stored) {
      return stored->is(kBlocks) && elements.buffer(stored) == node->buffer;
    };
    const sym::Expr& axis = along_keys ? within : index.back();
    ++loads;
    plain = plain && node->guard.empty() && std::ranges::any_of(problem.stored, holds_it) &&
            sym::stride_of(node->index, axis) == sym::Expr(1);
  });
  return plain && loads == 1;
}

class SplitGenerator {
 public:
  SplitGenerator(const Problem& problem, const graph::Node& node, const Sizes& sizes, const Value& parts)
      : target_(problem.target),
        node_(node),
        sizes_(sizes),
        lanes_(target_.float_lanes()),
        elements_(problem, b_),
        group_(problem, b_, elements_, node, kMostBlocks * kBlockLength),
        parts_(elements_.buffer(parts)),
        padded_width_(round_up(sizes.width, kBlockLength)),
        sums_(b_.scratch("sums", DType::kF32, kGroupRows * padded_width_)) {}

  Kernel run() {
    const sym::Expr groups = sym::ceil_div(sizes_.rows, kGroupRows);
    sym::Exprs task = b_.tasks(with(sizes_.heads, sizes_.splits, groups));
    head_.assign(task.begin(), task.end() - 2);
    split_ = task.end()[-2];
    first_row_ = b_.let("row", task.back() * kGroupRows, sizes_.rows);
    rows_ = b_.let("rows", sym::min(kGroupRows, sizes_.rows - first_row_), kGroupRows + 1);
    first_block_ = b_.let("block", split_ * sizes_.split_blocks, sizes_.keys + 1);
    const sym::Expr first_key = first_block_ * kBlockLength;
    const AttentionRows::Keys keys{
        query_head(0), first_key,
        b_.let("keys", sym::min(sizes_.split_blocks * kBlockLength, sizes_.keys - first_key),
               kMostBlocks * kBlockLength + 1)};

    for (const Value& operand : {node_.inputs[1], node_.inputs[2]})
      prefetch(operand, 0, 0, operand->shape().back() * kBlockLength);
    b_.once(sym::flatten(head_, sizes_.heads) * sizes_.splits + split_, [&] { group_.measure(keys); });
    keys_ = group_.start({std::bind_front(&SplitGenerator::place_of, this), rows_}, keys);
    // One query's heads fill thin tiles exactly.
    const int thin = static_cast<int>(ceil_div(sizes_.sharing, ceil_div(sizes_.sharing, kTileRows)));
    const auto by_height = [&](void (SplitGenerator::*multiply)(int)) {
      b_.branch(
          thin == kTileRows ? loop::Guard() : loop::Guard{rows_ - std::max<int64_t>(sizes_.sharing, 3) - 1},
          [&] { (this->*multiply)(kTileRows); }, [&] { (this->*multiply)(thin); });
    };
    by_height(&SplitGenerator::multiply_by_keys);
    group_.weigh(/*finite_peaks=*/true);
    by_height(&SplitGenerator::multiply_by_values);
    store_parts();
    return elements_.finish(
        fmt::format("attention on the state in place, {} heads as rows, keys split into tasks",
                    sizes_.sharing),
        sym::product(sizes_.heads) * sizes_.rows * sizes_.keys * (sizes_.depth + sizes_.width) * 2);
  }

 private:
  static constexpr int kTileRows = AttentionRows::kTileRows;

  sym::Exprs query_head(const sym::Expr& member) const {
    sym::Exprs index = head_;
    if (sizes_.sharing > 1) index.back() = index.back() * sizes_.sharing + member;
    return index;
  }

  sym::Exprs place_of(const sym::Expr& row) const {
    sym::Exprs index = query_head(sym::mod(first_row_ + row, sizes_.sharing));
    index.push_back(sym::floor_div(first_row_ + row, sizes_.sharing));
    return index;
  }

  loop::Expr element(const Value& operand, const sym::Expr& block, const sym::Expr& key,
                     const sym::Expr& column, const loop::Guard& guard = {}) {
    return elements_.at(operand, with(query_head(0), (first_block_ + block) * kBlockLength + key, column),
                        guard);
  }

  // Elements [first, first + count) of a block, in the order of memory.
  void prefetch(const Value& operand, const sym::Expr& block, const sym::Expr& first,
                const sym::Expr& count) {
    loop::for_each_node(element(operand, block, 0, 0), [&](const loop::Expr& node) {
      if (node->kind != loop::ExprNode::Kind::kLoad) return;
      const int64_t line = kCacheLine / byte_size(node->dtype);
      b_.loop("line", sym::ceil_div(count, line), [&](const sym::Expr& i) {
        b_.prefetch(node->buffer, node->index + first + i * line, loop::Cache::kL2);
      });
    });
  }

  // Its width is a power of two, and so divides a block. Besides the sums, registers hold all of one operand
  // and one piece of the other.
  TileShape tile_of(int rows, int64_t columns) const {
    const int registers = target_.vector_registers - 1;
    const int64_t most = std::min<int64_t>(std::max(registers / (rows + 1), (registers / rows) - 1),
                                           ceil_div(std::min(columns, kBlockLength), lanes_));
    return {rows, static_cast<int>(std::bit_floor<uint64_t>(most)), lanes_};
  }

  // As Tile::step, but a thin tile holds the scalars and not the vectors.
  void step(Tile& tile, const TileShape& shape, const Tile::Operand& scalar, const Tile::Operand& vector) {
    if (shape.rows >= shape.vectors) {
      tile.step(scalar, vector);
      return;
    }
    loop::Exprs scalars(shape.rows);
    for (int r = 0; r < shape.rows; ++r) scalars[r] = b_.declare("a", scalar(r), lanes_);
    for (int v = 0; v < shape.vectors; ++v) {
      const loop::Expr columns = b_.declare("b", vector(v), lanes_);
      for (int r = 0; r < shape.rows; ++r)
        b_.assign(tile.at(r, v), loop::multiply_add(scalars[r], columns, tile.at(r, v)));
    }
  }

  // The tiles over a block fetch the next one, a little in each step.
  void for_each_tile(const TileShape& shape, const std::function<sym::Expr(const sym::Expr&)>& columns,
                     const std::function<void(const sym::Expr&, const sym::Expr&, const sym::Expr&)>& body) {
    b_.loop("block", sym::ceil_div(keys_, kBlockLength), [&](const sym::Expr& block) {
      const sym::Expr keys =
          b_.let("keys", sym::min(kBlockLength, keys_ - block * kBlockLength), kBlockLength + 1);
      block_ = block;
      b_.loop("panel", sym::ceil_div(columns(keys), shape.width()), [&](const sym::Expr& panel) {
        b_.loop("tile", sym::ceil_div(rows_, shape.rows),
                [&](const sym::Expr& tile) { body(keys, tile * shape.rows, panel * shape.width()); });
      });
    });
  }

  void multiply_by_keys(int height) {
    const Value& k = node_.inputs[1];
    const TileShape shape = tile_of(height, kBlockLength);
    for_each_tile(shape, std::identity(), [&](const sym::Expr&, const sym::Expr& row, const sym::Expr& key) {
      const sym::Expr first =
          b_.let("panel", sym::floor_div(key, shape.width()), kBlockLength / shape.width());
      Tile tile(b_, shape);
      tile.for_steps(sizes_.depth, [&](const sym::Expr& d) {
        prefetch(k, block_ + 1, key * sizes_.depth + d * shape.width(), shape.width());
        step(
            tile, shape, [&](int r) { return group_.query(row + r, d); },
            [&](int v) { return element(k, block_, first * shape.width() + shape.column(v), d); });
      });
      group_.store_products(tile, row, block_ * kBlockLength + key);
    });
  }

  void multiply_by_values(int height) {
    const Value& values = node_.inputs[2];
    const TileShape shape = tile_of(height, sizes_.width);
    b_.loop("v", sym::ceil_div(rows_, height) * height * (padded_width_ / lanes_),
            [&](const sym::Expr& v) { b_.store(sums_, v * lanes_ + sym::lane(lanes_), real(0)); });
    const auto width = [&](const sym::Expr&) { return sym::Expr(sizes_.width); };
    for_each_tile(shape, width, [&](const sym::Expr& keys, const sym::Expr& row, const sym::Expr& first) {
      Tile tile(b_, shape);
      tile.for_steps(keys, [&](const sym::Expr& key) {
        prefetch(values, block_ + 1, first * kBlockLength + key * shape.width(), shape.width());
        step(
            tile, shape, [&](int r) { return group_.weight(row + r, block_ * kBlockLength + key); },
            [&](int v) {
              const sym::Expr column = first + shape.column(v);
              return element(values, block_, key, column, loop::below(column, sizes_.width));
            });
      });
      tile.add(sums_, row * padded_width_ + first, padded_width_);
      tile.store(sums_, row * padded_width_ + first, padded_width_);
    });
  }

  void store_parts() {
    const graph::Shape all_rows(node_.shape().begin(), node_.shape().end() - 1);
    b_.loop("r", rows_, [&](const sym::Expr& r) {
      const sym::Expr part = sym::flatten(place_of(r), all_rows) * sizes_.splits + split_;
      const loop::Buffer out = b_.alias("part", parts_, part * sizes_.part_floats());
      for (int64_t first = 0; first < sizes_.width; first += lanes_) {
        const sym::Expr column = first + sym::lane(lanes_);
        b_.store(out, column, loop::load(sums_, r * padded_width_ + column),
                 loop::below(column, sizes_.width));
      }
      b_.store(out, sizes_.width, group_.peak(r));
      b_.store(out, sizes_.width + 1, group_.total(r));
    });
  }

  const target::Target& target_;
  const graph::Node& node_;
  const Sizes& sizes_;
  int lanes_;
  loop::Builder b_;
  Elements elements_;
  AttentionRows group_;
  loop::Buffer parts_;
  int64_t padded_width_;
  loop::Buffer sums_;

  // Where the statements being written stand.
  sym::Exprs head_;
  sym::Expr split_;
  sym::Expr first_row_;
  sym::Expr rows_;
  sym::Expr first_block_;
  sym::Expr keys_;  // Those of the split that the group needs.
  sym::Expr block_;
};

// Brings each row's parts to their common peak, and adds them up.
std::optional<Kernel> merge_kernel(const Problem& problem, const Value& node, const Sizes& sizes,
                                   const Value& parts) {
  loop::Builder b;
  Elements elements(problem, b);
  const sym::Exprs index = fresh_index(node->shape());
  const std::optional<Epilogue> epilogue = find_epilogue(problem, elements, node, index);
  if (!epilogue) return std::nullopt;
  const ops::Attention operands = ops::attention_operands(*node);
  const int lanes = problem.target.float_lanes();
  const graph::Shape rows(node->shape().begin(), node->shape().end() - 1);
  emit_tasks(b, rows, sizes.width, [&](sym::Exprs row) {
    const sym::Expr splits = b.let("splits", sizes.splits, sizes.keys + 2);
    const loop::Buffer own =
        b.alias("parts", elements.buffer(parts), sym::flatten(row, rows) * splits * sizes.part_floats());
    const auto field = [&](const sym::Expr& split, const sym::Expr& place, const loop::Guard& guard = {}) {
      return loop::load(own, split * sizes.part_floats() + place, guard);
    };
    const loop::Expr peak = b.declare("peak", real(-INFINITY));
    b.loop("split", splits, [&](const sym::Expr& split) {
      b.assign(peak, loop::apply(Op::kLarger, {peak, field(split, sizes.width)}));
    });
    const loop::Expr total = b.declare("total", real(0));
    sym::Exprs columns;
    loop::Exprs sums;
    for (int64_t first = 0; first < sizes.width; first += lanes) {
      columns.push_back(first + sym::lane(lanes));
      sums.push_back(b.declare("sum", real(0), lanes));
    }
    b.loop("split", splits, [&](const sym::Expr& split) {
      const loop::Expr share = b.declare("share", exp_of_nonpositive(field(split, sizes.width) - peak));
      b.assign(total, loop::multiply_add(share, field(split, sizes.width + 1), total));
      for (size_t v = 0; v < sums.size(); ++v) {
        const loop::Expr sum = field(split, columns[v], loop::below(columns[v], sizes.width));
        b.assign(sums[v], loop::multiply_add(share, sum, sums[v]));
      }
    });
    if (!operands.masked_to_zero) {
      b.branch({sizes.keys - 1},
               [&] { b.assign(total, loop::select(loop::less(real(0), total), total, real(NAN))); });
    }
    row.emplace_back();
    for (size_t v = 0; v < sums.size(); ++v) {
      row.back() = columns[v];
      epilogue->emit(b, sym::bind(index, row), loop::below(columns[v], sizes.width),
                     attention_result(operands, sums[v], total));
    }
  });
  return elements.finish("merges the splits of the attention", sym::product(parts->shape()) * 2);
}

}  // namespace

std::optional<CachedAttention> cached_attention_kernels(const Problem& problem, const Value& anchor) {
  if (std::ranges::none_of(problem.stored, [](const Value& stored) { return stored->is(kBlocks); }) ||
      !has_attention_kernel(*anchor) || !reads_blocks(problem, anchor->inputs[1], /*along_keys=*/true) ||
      !reads_blocks(problem, anchor->inputs[2], /*along_keys=*/false))
    return std::nullopt;
  const Sizes sizes(*anchor, AttentionRows::heads_sharing_keys(problem, *anchor));
  const graph::Shape shape =
      with({anchor->shape().begin(), anchor->shape().end() - 1}, sizes.splits, sizes.part_floats());
  const Value parts = graph::parameter("parts", graph::Type::tensor(DType::kF32, shape));
  std::optional<Kernel> merge = merge_kernel(problem, anchor, sizes, parts);
  if (!merge) return std::nullopt;
  return CachedAttention{SplitGenerator(problem, *anchor, sizes, parts).run(), parts, std::move(*merge)};
}

}  // namespace onefold::kernels
