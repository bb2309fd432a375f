#include "kernels/winograd.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/integer.h"
#include "graph/structure.h"
#include "kernels/axes.h"
#include "kernels/epilogue.h"
#include "kernels/pack.h"
#include "kernels/tile.h"
#include "kernels/winograd_transform.h"
#include "ops/convolution.h"
#include "ops/shape.h"

namespace onefold::kernels {
namespace {

using graph::Value;

// A block reads all the weights, which are too many for L2. Fewer patches could not hide that.
constexpr int64_t kMinBlockPatches = 16;
// With plain filters, the sums of this many patches at one row of points take 24 registers.
constexpr int kPlainFilterPatches = 4;

// A patch is the square of inputs that gives one square of outputs. A task takes a block of patches and one
// panel of output channels: it transforms the patches unless its thread just did, does one small matrix
// product for each point of the patch, and transforms the products back.
class WinogradGenerator {
 public:
  WinogradGenerator(const Problem& problem, const Value& conv)
      : problem_(problem),
        conv_(conv),
        elements_(problem, b_),
        transform_(static_cast<int>(conv->attrs.get<int64_t>("winograd"))),
        side_(transform_.points()),
        points_(int64_t{side_} * side_),
        inputs_(conv->inputs[0]->shape()[3].offset()),
        outputs_(conv->shape()[3].offset()),
        grid_{conv->shape()[0], sym::ceil_div(conv->shape()[1], transform_.outputs()),
              sym::ceil_div(conv->shape()[2], transform_.outputs())},
        patches_(sym::product(grid_)),
        plain_filters_(conv->attrs.flag("plain_filters")),
        tile_(plain_filters_ ? TileShape{kPlainFilterPatches, 1, problem.target.float_lanes()}
                             : choose_tile(patches_, outputs_, kMostTileRows, problem.target)) {
    const int64_t tile_bytes = points_ * tile_.rows * (inputs_ + tile_.width()) * 4;
    block_tiles_ =
        std::max(ceil_div(kMinBlockPatches, tile_.rows), problem.target.l2_bytes * 5 / 8 / tile_bytes);
    // One vector more, or all points of a patch would fall into one cache set.
    input_stride_ = (block_tiles_ * tile_.rows * round_up(inputs_, tile_.lanes)) + tile_.lanes;
    product_stride_ = (block_tiles_ * tile_.rows * tile_.width()) + tile_.lanes;
  }

  std::optional<Kernel> run() {
    index_ = fresh_index(conv_->shape());
    const auto epilogue = find_epilogue(problem_, elements_, conv_, index_);
    if (!epilogue) return std::nullopt;
    epilogue_ = *epilogue;
    transformed_ = b_.scratch("transformed", DType::kF32, points_ * input_stride_);  // [point, patch, input]
    products_ = b_.scratch("products", DType::kF32, points_ * product_stride_);      // [point, patch, column]

    const TileBlocks blocks(sym::ceil_div(patches_, tile_.rows), block_tiles_, /*in_pairs=*/true);
    const sym::Exprs task = b_.tasks({blocks.count(), ceil_div(outputs_, tile_.width())});
    const TileBlocks::Range tiles = blocks.tiles_of(b_, task[0]);
    const auto for_each_patch = [&](const std::function<void(const sym::Expr&, const sym::Exprs&)>& body) {
      b_.loop("patch", sym::min(tiles.count * tile_.rows, patches_ - tiles.first * tile_.rows),
              [&](const sym::Expr& patch) {
                sym::Exprs place = sym::unflatten(tiles.first * tile_.rows + patch, grid_);
                for (size_t i = 0; i < place.size(); ++i) place[i] = b_.let("place", place[i], grid_[i]);
                body(patch, place);
              });
    };
    b_.once(task[0], [&] {
      for_each_patch([&](const sym::Expr& patch, const sym::Exprs& place) { transform_input(patch, place); });
    });
    if (plain_filters_) {
      multiply_by_plain_filters(task[1], tiles.count);
    } else {
      multiply(task[1], tiles.count);
    }
    for_each_patch(
        [&](const sym::Expr& patch, const sym::Exprs& place) { transform_output(patch, place, task[1]); });

    return elements_.finish(fmt::format("Winograd F({},3){}, {} x {} tiles in registers, blocks of {} tiles",
                                        transform_.outputs(), plain_filters_ ? " on plain filters" : "",
                                        tile_.rows, tile_.width(), block_tiles_),
                            patches_ * (2 * points_ * inputs_ * outputs_));
  }

 private:
  using Line = loop::Exprs (WinogradTransform::*)(const loop::Exprs&) const;

  // Applies a transform down each column, then along each row, handing over each result as soon as it is
  // there.
  void transform_square(Line line, const std::function<loop::Expr(int, int)>& element,
                        const std::function<void(int, int, const loop::Expr&)>& use) {
    std::vector<loop::Exprs> rows(side_);
    for (int x = 0; x < side_; ++x) {
      loop::Exprs column(side_);
      for (int y = 0; y < side_; ++y) column[y] = b_.declare("d", element(y, x));
      column = (transform_.*line)(column);
      rows.resize(column.size());
      for (size_t y = 0; y < column.size(); ++y) rows[y].push_back(b_.declare("half", column[y]));
    }
    for (int y = 0; y < std::ssize(rows); ++y) {
      loop::Exprs row = (transform_.*line)(rows[y]);
      for (loop::Expr& value : row) value = b_.declare("whole", value);
      for (int x = 0; x < std::ssize(row); ++x) use(y, x, row[x]);
    }
  }

  void transform_input(const sym::Expr& patch, const sym::Exprs& place) {
    const Value& data = conv_->inputs[0];
    const graph::Shape& shape = data->shape();
    const graph::Shape before = ops::window_of(conv_->attrs).pad_before;
    const loop::Buffer zeros = elements_.buffer(zero_floats(inputs_));
    std::vector<loop::Buffer> pixels;
    for (int i = 0; i < points_; ++i) {
      const sym::Expr y = place[1] * transform_.outputs() + i / side_ - before[0];
      const sym::Expr x = place[2] * transform_.outputs() + i % side_ - before[1];
      pixels.push_back(b_.alias("pixel", elements_.buffer(data), sym::flatten({place[0], y, x, 0}, shape),
                                {y, x, shape[1] - y - 1, shape[2] - x - 1}, zeros));
    }
    b_.loop("v", ceil_div(inputs_, tile_.lanes), [&](const sym::Expr& v) {
      const sym::Expr channel = v * tile_.lanes + sym::lane(tile_.lanes);
      transform_square(
          &WinogradTransform::input,
          [&](int y, int x) {
            return loop::load(pixels[(y * side_) + x], channel, loop::below(channel, inputs_));
          },
          [&](int y, int x, const loop::Expr& value) {
            b_.store(transformed_, input_at((y * side_) + x, patch, channel), value);
          });
    });
  }

  sym::Expr input_at(const sym::Expr& point, const sym::Expr& patch, const sym::Expr& channel) const {
    return point * input_stride_ + patch * round_up(inputs_, tile_.lanes) + channel;
  }

  // [panel, point, input, column]
  Value transformed_filters() const {
    const Value& filters = conv_->inputs[1];
    const sym::Exprs at = fresh_index(filters->shape());
    const Value packed = pack_panels(filters, at, {}, {at[2], at[3], at[1]}, at[0], tile_.width());
    const Value taps = ops::reshape(packed, {packed->shape()[0], 9, inputs_ * tile_.width()});
    return ops::prim::contract(graph::constant(transform_.filter_matrix()), taps, {1, 3}, {0, 3, 2}, 3);
  }

  int64_t typical_tiles() const {
    return std::clamp<int64_t>(ceil_div(sym::estimate(patches_), tile_.rows), 1, block_tiles_);
  }

  // Rows past the last patch hold rubbish that reaches no result.
  void multiply(const sym::Expr& panel, const sym::Expr& count) {
    const int64_t width = tile_.width();
    const loop::Buffer filters = elements_.buffer(transformed_filters());
    const PrefetchShare prefetch(b_, width, count, typical_tiles());
    b_.loop("point", points_, [&](const sym::Expr& point) {
      const loop::Buffer matrix = b_.alias("matrix", filters, (panel * points_ + point) * inputs_ * width);
      b_.loop("tile", count, [&](const sym::Expr& number) {
        Tile tile(b_, tile_);
        tile.for_steps(inputs_, [&](const sym::Expr& k) {
          prefetch.emit(matrix, inputs_ * width, number * inputs_ + k);
          tile.step(
              [&](int r) { return loop::load(transformed_, input_at(point, number * tile_.rows + r, k)); },
              matrix, k * width);
        });
        tile.store(products_, point * product_stride_ + number * tile_.rows * width, width);
      });
    });
  }

  // Transformed filters are four times as large, and for a few patches take longer to fetch than to work out
  // again. So this reads them as they are, [panel, input, 3, 3, column], one row of points at a time.
  void multiply_by_plain_filters(const sym::Expr& panel, const sym::Expr& count) {
    const sym::Exprs at = fresh_index(conv_->inputs[1]->shape());
    const loop::Buffer all =
        elements_.buffer(pack_panels(conv_->inputs[1], at, {}, {at[1], at[2], at[3]}, at[0], tile_.width()));
    const int64_t filter_floats = 9 * tile_.width();
    const loop::Buffer filters = b_.alias("filters", all, panel * inputs_ * filter_floats);
    const PrefetchShare prefetch(b_, filter_floats, count * side_, typical_tiles() * side_);
    const loop::Buffer points = elements_.buffer(float_table(transform_.finite_points()));
    const loop::Buffer scales = elements_.buffer(float_table(transform_.scales()));

    b_.loop("tile", count, [&](const sym::Expr& number) {
      using Column = std::function<loop::Expr(const std::function<loop::Expr(const sym::Expr&)>& tap_in_row)>;
      const auto emit_row = [&](const sym::Expr& row, const sym::Expr& turn, const Column& column) {
        std::vector<Tile> tiles;
        for (int x = 0; x < side_; ++x) tiles.emplace_back(b_, tile_);
        b_.loop("k", inputs_, [&](const sym::Expr& k) {
          prefetch.emit(filters, inputs_ * filter_floats, (number * side_ + turn) * inputs_ + k);
          loop::Exprs taps(3);
          for (int x = 0; x < 3; ++x) {
            taps[x] =
                b_.declare("tap", column([&](const sym::Expr& y) {
                             return loop::load(
                                 filters, k * filter_floats + (y * 3 + x) * tile_.width() + tile_.column(0));
                           }));
          }
          const loop::Exprs weights = transform_.unscaled_filter(taps);
          for (int x = 0; x < side_; ++x) {
            tiles[x].step(
                [&](int r) {
                  return loop::load(transformed_, input_at(row * side_ + x, number * tile_.rows + r, k));
                },
                [&](int /*vector*/) { return weights[x]; });
          }
        });
        for (int x = 0; x < side_; ++x) {
          for (int r = 0; r < tile_.rows; ++r)
            b_.assign(tiles[x].at(r, 0),
                      tiles[x].at(r, 0) * (loop::load(scales, row) * loop::load(scales, x)));
          tiles[x].store(products_, (row * side_ + x) * product_stride_ + number * tile_.rows * tile_.width(),
                         tile_.width());
        }
      };
      // At 0 and at infinity the polynomial is just the first and the last tap.
      b_.loop("end", 2, [&](const sym::Expr& end) {
        emit_row(end * (side_ - 1), end, [&](const auto& tap) { return tap(end * 2); });
      });
      b_.loop("row", side_ - 2, [&](const sym::Expr& row) {
        const loop::Expr point = b_.declare("point", loop::load(points, row + 1), tile_.lanes);
        emit_row(row + 1, row + 2, [&](const auto& tap) {
          return loop::multiply_add(loop::multiply_add(tap(2), point, tap(1)), point, tap(0));
        });
      });
    });
  }

  void transform_output(const sym::Expr& patch, const sym::Exprs& place, const sym::Expr& panel) {
    const graph::Shape& shape = conv_->shape();
    b_.loop("v", tile_.vectors, [&](const sym::Expr& v) {
      const sym::Expr column = v * tile_.lanes + sym::lane(tile_.lanes);
      const sym::Expr channel = panel * tile_.width() + column;
      const auto product = [&](int y, int x) {
        return loop::load(products_, ((y * side_) + x) * product_stride_ + patch * tile_.width() + column);
      };
      transform_square(&WinogradTransform::output, product, [&](int dy, int dx, const loop::Expr& value) {
        const sym::Expr y = place[1] * transform_.outputs() + dy;
        const sym::Expr x = place[2] * transform_.outputs() + dx;
        b_.branch(loop::below(y, shape[1]) & loop::below(x, shape[2]), [&] {
          epilogue_.emit(b_, sym::bind(index_, {place[0], y, x, channel}), loop::below(channel, outputs_),
                         value);
        });
      });
    });
  }

  const Problem& problem_;
  Value conv_;
  loop::Builder b_;
  Elements elements_;
  WinogradTransform transform_;
  int side_;
  int64_t points_;
  int64_t inputs_;
  int64_t outputs_;
  sym::Exprs grid_;  // Of patches: images, rows, columns.
  sym::Expr patches_;
  bool plain_filters_;
  TileShape tile_;
  int64_t block_tiles_ = 1;
  int64_t input_stride_ = 0;
  int64_t product_stride_ = 0;
  sym::Exprs index_;
  Epilogue epilogue_;
  loop::Buffer transformed_;
  loop::Buffer products_;
};

}  // namespace

bool is_winograd(const graph::Node& node) {
  if (!node.attrs.has("winograd") || !ops::suits_winograd(node)) return false;
  const int64_t side = node.attrs.get<int64_t>("winograd");
  return side == 2 || side == 4;
}

std::optional<Kernel> winograd_kernel(const Problem& problem, const Value& conv) {
  return WinogradGenerator(problem, conv).run();
}

}  // namespace onefold::kernels
