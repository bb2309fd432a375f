// Operators that read an image where data tell them to: in regions of interest, or at a window's shifted
// taps.
#include <cmath>
#include "onnx/operators/common.h"
#include "onnx/operators/window.h"
#include "onnx/run_time_sizes.h"
#include "ops/matmul.h"
#include "ops/reduction.h"
#include "ops/shape.h"

namespace onefold::onnx {
namespace {

using enum scalar::Op;

// Only a region that is far larger than any image asks for more samples along one side of a bin.
constexpr int64_t kMostSamples = 1 << 14;

// One of the pixels between which a place lies.
struct Corner {
  Values coordinates;
  Value weight;
  Value counts;  // If not, its term is 0.
};

Value clamped(const Value& position, const Expr& size) {
  return ops::clip(position, like(position, 0), ops::size_value(position->dtype(), size - 1));
}

// Splits each corner into the two on either side of `place` along a further axis.
std::vector<Corner> straddle(const std::vector<Corner>& corners, const Value& place, const Expr& size) {
  const Value low = unary(kFloor, place);
  std::vector<Corner> more;
  for (const auto& [position, weight] : {std::pair(low, low + 1 - place), std::pair(low + 1, place - low)}) {
    const Value whole = as_type(position, DType::kI64);
    const Value inside = clamped(whole, size);
    for (Corner corner : corners) {
      corner.coordinates.push_back(inside);
      corner.weight = corner.weight * weight;
      corner.counts = binary(kAnd, corner.counts, equal(whole, inside));
      more.push_back(std::move(corner));
    }
  }
  return more;
}

// Reads x at coordinates that broadcast to `shape` along `axes`, and in place along the others.
Value read_at(const Value& x, Values coordinates, const Ints& axes, const Shape& shape) {
  for (Value& coordinate : coordinates) coordinate = broadcast(coordinate, shape);
  Exprs index = sym::axes(shape);
  index.resize(x->rank());
  for (const int64_t axis : axes) index[axis] = 0;
  return ops::prim::gather(x, std::move(coordinates), axes, std::move(index));
}

Value combine_corners(scalar::Op op, const Value& x, const std::vector<Corner>& corners, const Ints& axes,
                      const Shape& shape) {
  Value result;
  for (const Corner& corner : corners) {
    const Value term =
        ops::where(corner.counts, read_at(x, corner.coordinates, axes, shape) * corner.weight, like(x, 0));
    result = result ? binary(op, result, term) : term;
  }
  return result;
}

// The regions of interest, as columns that broadcast to [regions, channels, bins..., samples...].
class Regions {
 public:
  Regions(Node& node, const Value& x, int64_t columns, const Ints& bins) : table_(widen(node.input(1))) {
    ops::require_float(x);
    ops::require_same_dtype(x, table_);
    ops::require_length(x->rank(), 4, "the image's shape");
    ops::require_length(table_->rank(), 2, "the regions' shape");
    node.checks().require_equal(table_->shape()[1], columns, "the numbers in a region and those it needs");
    ops::require_length(bins.size(), 2, "the pooled shape");
    if (std::min(bins[0], bins[1]) < 1)
      throw InvalidModel("the pooled shape {} must be positive", to_string(bins));
    shape = {table_->shape()[0], x->shape()[1], bins[0], bins[1], 1, 1};
  }

  Value for_each_region(const Value& x) const { return with_shape(x, {shape[0], 1, 1, 1, 1, 1}); }
  Value column(int64_t n) const { return for_each_region(section(table_, 1, n, 1)); }

  Shape shape;

 private:
  Value table_;
};

// A size that is known only at run time: the largest of the counts, or 1.
Expr largest(const Value& counts) {
  const Value whole = as_type(counts, DType::kI64);
  const Value most = ops::reduce(ops::kMax, whole, ops::range(0, whole->rank()), false);
  return read_sizes(binary(kMaximum, most, like(most, 1)))[0];
}

// Every bin has as many samples as the largest one needs, and leaves out those that it does not.
template <bool kShiftsByDefault>
Value roi_align(Node& node, const Value& x) {
  Regions regions(node, x, 4, {node.integer("output_height", 1), node.integer("output_width", 1)});
  Shape& shape = regions.shape;
  const bool shifts = (kShiftsByDefault || node.has("coordinate_transformation_mode")) &&
                      node.choice("coordinate_transformation_mode", {"half_pixel", "output_half_pixel"}) == 0;
  const int64_t ratio = node.integer("sampling_ratio", 0);
  node.checks().require_equal(only(node.input(2)->shape(), "the batch indices' shape"), shape[0],
                              "the counts of batch indices and of regions");
  const auto edge = [&](int64_t n) {
    return regions.column(n) * node.real("spatial_scale", 1) - (shifts ? 0.5 : 0);
  };

  std::vector<Corner> corners{
      {{regions.for_each_region(node.input(2))}, like(x, 1), ops::literal(DType::kBool, 1)}};
  Value is_sample = ops::literal(DType::kBool, 1);
  Value samples = like(x, 1);
  for (const int64_t axis : {2, 3}) {
    const Value start = edge(3 - axis);
    const Value span = edge(5 - axis) - start;
    const Value bin =
        (shifts ? span : binary(kMaximum, span, like(x, 1))) / ops::size_value(x->dtype(), shape[axis]);
    const Value count = ratio > 0 ? like(x, static_cast<double>(ratio)) : unary(kCeil, bin);
    shape[axis + 2] = ratio > 0 ? ratio : largest(count);
    node.checks().require_nonnegative(kMostSamples - shape[axis + 2],
                                      "the most samples in a bin less a region's");
    const Value number = positions_along(shape, axis + 2, x->dtype());
    const Value place = start + positions_along(shape, axis, x->dtype()) * bin + (number + 0.5) * bin / count;
    // Up to a pixel outside the image, a sample reads its border.
    const Expr& size = x->shape()[axis];
    const Value is_near = binary(kAnd, binary(kLessEqual, like(x, -1), place),
                                 binary(kLessEqual, place, ops::size_value(x->dtype(), size)));
    for (Corner& corner : corners) corner.counts = binary(kAnd, corner.counts, is_near);
    corners = straddle(corners, clamped(place, size), size);
    is_sample = binary(kAnd, is_sample, less(number, count));
    samples = samples * binary(kMaximum, count, like(x, 0));
  }
  const bool takes_max = node.choice("mode", {"avg", "max"}) == 1;
  const Value terms =
      ops::where(is_sample, combine_corners(takes_max ? kMaximum : kAdd, x, corners, {0, 2, 3}, shape),
                 like(x, takes_max ? -HUGE_VAL : 0));
  const Value pooled = ops::reduce(takes_max ? ops::kMax : ops::kSum, terms, {4, 5}, true);
  return with_shape(ops::where(less(like(x, 0), samples), takes_max ? pooled : pooled / samples, like(x, 0)),
                    {shape.begin(), shape.end() - 2});
}

// A bin that is smaller than the largest reads its last pixel again.
Value max_roi_pool(Node& node, const Value& x) {
  Regions regions(node, x, 5, node.ints("pooled_shape"));
  Shape& shape = regions.shape;
  const auto edge = [&](int64_t n) {
    const Value scaled = regions.column(n) * node.real("spatial_scale", 1);
    return ops::where(less(scaled, like(x, 0)), unary(kCeil, scaled - 0.5), unary(kFloor, scaled + 0.5));
  };
  Values coordinates{as_type(regions.column(0), DType::kI64)};
  Value has_pixels = ops::literal(DType::kBool, 1);
  for (const int64_t axis : {2, 3}) {
    const Expr& size = x->shape()[axis];
    const Value start = edge(4 - axis);
    const Value bin =
        binary(kMaximum, edge(6 - axis) - start + 1, like(x, 1)) / ops::size_value(x->dtype(), shape[axis]);
    const Value number = positions_along(shape, axis, x->dtype());
    const Value first = clamped(as_type(unary(kFloor, number * bin) + start, DType::kI64), size + 1);
    const Value end = clamped(as_type(unary(kCeil, (number + 1) * bin) + start, DType::kI64), size + 1);
    shape[axis + 2] = largest(end - first);
    coordinates.push_back(clamped(binary(kMinimum, first + positions_along(shape, axis + 2), end - 1), size));
    has_pixels = binary(kAnd, has_pixels, less(first, end));
  }
  const Value pooled = ops::reduce(ops::kMax, read_at(x, coordinates, {0, 2, 3}, shape), {4, 5}, true);
  return with_shape(ops::where(has_pixels, pooled, like(x, 0)), {shape.begin(), shape.end() - 2});
}

// An input of the shape [batch, channels, positions...].
Value per_position(Node& node, size_t position, const Shape& result, const Expr& channels) {
  const Value& x = node.input(position);
  ops::require_length(x->rank(), std::ssize(result), "the shape of the offsets or the mask");
  for (int64_t i = 0; i < x->rank(); ++i) {
    node.checks().require_equal(x->shape()[i], i == 1 ? channels : result[i],
                                "a size of the offsets or the mask and what the window needs");
  }
  return widen(x);
}

// Samples every tap of every window, as [batch, offset groups, channels, taps, positions], for one product.
Value deform_conv(Node& node, const Value& x) {
  ops::require_float(x);
  const Value weights = widen(node.input(1));
  const Shape result = convolution(node, x, weights)->shape();
  const Shape kernel(weights->shape().begin() + 2, weights->shape().end());
  const Shape positions(result.begin() + 2, result.end());
  const ops::Window window = stated_window(node, x, kernel);
  const int64_t rank = std::ssize(kernel);
  const int64_t sets = node.integer("offset_group", 1);
  if (sets < 1) throw InvalidModel("offset_group must be positive, not {}", sets);
  const Shape shape{result[0], sets, sym::floor_div(x->shape()[1], sets), sym::product(kernel),
                    sym::product(positions)};
  node.checks().require_equal(shape[2] * sets, x->shape()[1],
                              "the channels and their sum over the offset groups");

  const Shape shared{shape[0], sets, 1, shape[3], shape[4]};
  const Value offsets = with_shape(per_position(node, 2, result, shape[3] * sets * rank),
                                   {shape[0], sets, shape[3], rank, shape[4]});
  const Value mask =
      node.has_input(4) ? with_shape(per_position(node, 4, result, shape[3] * sets), shared) : like(x, 1);
  const Shape grid{shape[3], shape[4]};
  const Exprs tap = sym::unflatten(sym::axes(grid)[0], kernel);
  const Exprs position = sym::unflatten(sym::axes(grid)[1], positions);
  std::vector<Corner> corners{{{}, mask, ops::literal(DType::kBool, 1)}};
  Shape split(shape.begin(), shape.begin() + 3);
  for (int64_t i = 0; i < rank; ++i) {
    const Expr plain = position[i] * window.strides[i] + tap[i] * window.dilations[i] - window.pad_before[i];
    split.push_back(x->shape()[i + 2]);
    corners = straddle(
        corners, ops::prim::iota(x->dtype(), grid, plain) + with_shape(section(offsets, 3, i, 1), shared),
        split.back());
  }
  const Value columns = combine_corners(kAdd, with_shape(x, split), corners, ops::range(3, rank + 3), shape);

  const int64_t groups = node.integer("group", 1);
  const Expr depth = weights->shape()[1] * shape[3];
  const Value y =
      with_shape(ops::matmul(with_shape(weights, {groups, sym::floor_div(result[1], groups), depth}),
                             with_shape(columns, {shape[0], groups, depth, shape[4]})),
                 result);
  return node.has_input(3) ? y + along_axis(node, widen(node.input(3)), y, 1) : y;
}

constexpr auto kRows = std::to_array<Row>({
    {"DeformConv", 19, formula<deform_conv>},
    {"MaxRoiPool", 1, formula<max_roi_pool>},
    {"RoiAlign", 10, formula<roi_align<false>>},
    {"RoiAlign", 16, formula<roi_align<true>>},
});

}  // namespace

std::span<const Row> region_rows() { return kRows; }

}  // namespace onefold::onnx
