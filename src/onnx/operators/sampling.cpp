// Reading an image at a grid of coordinates, and making such grids. Coordinates run from -1 to 1, and the
// last spatial axis comes first.
#include "onnx/operators/common.h"

namespace onefold::onnx {
namespace {

using enum scalar::Op;

// In the order of the attributes' choices.
enum class Mode : uint8_t { kLinear, kNearest, kCubic };
enum class Padding : uint8_t { kZeros, kBorder, kReflection };

// Each tap of a sample is a gather, and their number is exponential in the rank.
constexpr size_t kMostTaps = 64;

struct Tap {
  Value position;
  Value weight;
};

std::vector<Tap> taps_around(const Value& place, Mode mode) {
  const Value one = like(place, 1);
  if (mode == Mode::kNearest) return {{unary(kRound, place), one}};
  const Value low = unary(kFloor, place);
  const Value t = place - low;
  if (mode == Mode::kLinear) return {{low, one - t}, {low + 1, t}};
  // Keys' cubic kernel, for distances up to 1 and from 1 to 2.
  constexpr double kA = -0.75;
  const auto inner = [](const Value& d) { return (d * (kA + 2) - (kA + 3)) * d * d + 1; };
  const auto outer = [](const Value& d) { return (((d - 5) * d + 8) * d - 4) * kA; };
  return {{low - 1, outer(t + 1)}, {low, inner(t)}, {low + 1, inner(one - t)}, {low + 2, outer(one - t + 1)}};
}

class GridSampler {
 public:
  GridSampler(Node& node, Value x, Mode mode)
      : x_(std::move(x)),
        grid_(widen(node.input(1))),
        mode_(mode),
        padding_(static_cast<Padding>(node.choice("padding_mode", {"zeros", "border", "reflection"}))),
        aligns_corners_(node.flag("align_corners")) {
    require_rank_at_least(x_, 3);
    ops::require_float(grid_);
    ops::require_length(grid_->rank(), x_->rank(), "the grid's shape");
    node.checks().require_equal(grid_->shape()[0], x_->shape()[0],
                                "the batch sizes of the grid and the data");
    node.checks().require_equal(grid_->shape().back(), x_->rank() - 2,
                                "the counts of coordinates and of axes");
    shape_ = {x_->shape()[0], x_->shape()[1]};
    shape_.insert(shape_.end(), grid_->shape().begin() + 1, grid_->shape().end() - 1);
  }

  Value run() const {
    std::vector<Corner> corners{{{}, like(grid_, 1), ops::literal(DType::kBool, 1)}};
    for (int64_t axis = 2; axis < x_->rank(); ++axis) corners = extended(corners, axis);
    Exprs index = sym::axes(shape_);
    std::fill(index.begin() + 2, index.end(), 0);
    Value sum;
    for (const Corner& corner : corners) {
      Value term = ops::prim::gather(x_, corner.coordinates, ops::range(2, x_->rank()), index);
      if (mode_ != Mode::kNearest) term = term * as_type(corner.weight, x_->dtype());
      if (padding_ == Padding::kZeros) term = ops::where(corner.is_inside, term, like(term, 0));
      sum = sum ? sum + term : term;
    }
    return sum;
  }

 private:
  // One tap along each of the axes so far.
  struct Corner {
    Values coordinates;
    Value weight;
    Value is_inside;
  };

  // In pixels, and shaped to broadcast over the channels.
  Value place_along(int64_t axis) const {
    Shape shape = shape_;
    shape[1] = 1;
    const Value unit = with_shape(section(grid_, grid_->rank() - 1, x_->rank() - 1 - axis, 1), shape) + 1;
    const Value size = ops::size_value(grid_->dtype(), x_->shape()[axis]);
    return aligns_corners_ ? unit / 2 * (size - 1) : (unit * size - 1) / 2;
  }

  Value folded(Value position, const Expr& size) const {
    const auto number = [](const Expr& value) { return ops::size_value(DType::kI64, value); };
    if (padding_ == Padding::kReflection) {
      const Value period = number(sym::max((aligns_corners_ ? size - 1 : size) * 2, 1));
      const Value phase = binary(kRemainder, binary(kRemainder, position, period) + period, period);
      position = binary(kMinimum, phase, period - phase - (aligns_corners_ ? 0 : 1));
    }
    return ops::clip(position, number(0), number(size - 1));
  }

  std::vector<Corner> extended(const std::vector<Corner>& corners, int64_t axis) const {
    std::vector<Corner> more;
    for (const Tap& tap : taps_around(place_along(axis), mode_)) {
      const Value position = as_type(tap.position, DType::kI64);
      const Value inside = folded(position, x_->shape()[axis]);
      for (Corner corner : corners) {
        corner.coordinates.push_back(broadcast(inside, shape_));
        corner.weight = corner.weight * tap.weight;
        corner.is_inside = binary(kAnd, corner.is_inside, equal(position, inside));
        more.push_back(std::move(corner));
      }
    }
    if (more.size() > kMostTaps) throw Unsupported("a sample may read at most {} elements", kMostTaps);
    return more;
  }

  Value x_;
  Value grid_;
  Mode mode_;
  Padding padding_;
  bool aligns_corners_;
  Shape shape_;
};

// The modes lost their "bi" in opset 20, and files mix the names.
Value grid_sample(Node& node, const Value& x) {
  const size_t choice = node.choice("mode", {"linear", "nearest", "cubic", "bilinear", "nearest", "bicubic"});
  const auto mode = static_cast<Mode>(choice % 3);
  const bool needs_reals = mode != Mode::kNearest && !is_float(x->dtype());
  return GridSampler(node, needs_reals ? as_type(x, DType::kF64) : x, mode).run();
}

Value affine_grid(Node& node, const Value& theta) {
  ops::require_float(theta);
  const Exprs size = node.sizes_input(1);
  if (size.size() != 4 && size.size() != 5) throw InvalidModel("expected 4 or 5 sizes, not {}", size.size());
  Shape shape(size.begin() + 1, size.end());  // [batch, places..., coordinate]
  shape[0] = size[0];
  const int64_t rank = std::ssize(size) - 2;
  shape.emplace_back(rank);
  ops::require_length(theta->rank(), 3, "the shape of theta");
  const Shape wanted{size[0], rank, rank + 1};
  for (size_t i = 0; i < wanted.size(); ++i)
    node.checks().require_equal(theta->shape()[i], wanted[i], "a size of theta and what the grid needs");

  Shape column_shape(shape.size(), 1);
  column_shape.front() = size[0];
  column_shape.back() = rank;
  const auto column = [&](int64_t n) { return with_shape(section(theta, 2, n, 1), column_shape); };
  const bool aligns_corners = node.flag("align_corners");
  Value grid = column(rank);
  for (int64_t axis = 1; axis <= rank; ++axis) {
    const Value steps = positions_along(shape, axis, theta->dtype()) * 2;
    const Value length =
        ops::size_value(theta->dtype(), aligns_corners ? sym::max(shape[axis] - 1, 1) : shape[axis]);
    grid = grid + column(rank - axis) * ((aligns_corners ? steps : steps + 1) / length - 1);
  }
  return grid;
}

constexpr auto kRows = std::to_array<Row>({
    {"AffineGrid", 20, formula<affine_grid>},
    {"GridSample", 16, formula<grid_sample>},
});

}  // namespace

std::span<const Row> sampling_rows() { return kRows; }

}  // namespace onefold::onnx
