#include "onnx/operators/window.h"

#include <algorithm>
#include <ranges>

#include "ops/convolution.h"
#include "ops/reduction.h"
#include "ops/scatter.h"
#include "ops/transposed_conv.h"

namespace onefold::onnx {
namespace {

// In the order of the attribute's choices.
enum class AutoPad : uint8_t { kNotSet, kValid, kSameUpper, kSameLower };

AutoPad auto_pad(Node& node) {
  return static_cast<AutoPad>(node.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"}));
}

Ints per_axis(Node& node, std::string_view name, int64_t length, int64_t least) {
  Ints values = node.ints(name, Ints());
  if (values.empty()) values.assign(length, least);
  ops::require_length(values.size(), length, name);
  if (std::ranges::min(values) < least)
    throw InvalidModel("{} {} must be at least {}", name, to_string(values), least);
  return values;
}

Expr span_of(const Expr& size, int64_t dilation) { return (size - 1) * dilation + 1; }

ops::Window window_of(Node& node, const Value& x, const Shape& size) {
  ops::Window window = stated_window(node, x, size);
  const AutoPad mode = auto_pad(node);
  if (mode != AutoPad::kSameUpper && mode != AutoPad::kSameLower) return window;
  for (size_t i = 0; i < size.size(); ++i) {
    const Expr& length = x->shape()[i + 2];
    const Expr last_start = (sym::ceil_div(length, window.strides[i]) - 1) * window.strides[i];
    const Expr total = sym::max(last_start + span_of(size[i], window.dilations[i]) - length, 0);
    window.pad_before[i] = mode == AutoPad::kSameUpper ? sym::floor_div(total, 2) : sym::ceil_div(total, 2);
    window.pad_after[i] = total - window.pad_before[i];
  }
  return window;
}

Shape kernel_shape(Node& node, const Value& weights) {
  require_rank_at_least(weights, 3);
  Shape size(weights->shape().begin() + 2, weights->shape().end());
  const Ints stated = node.ints("kernel_shape", Ints());
  if (!stated.empty()) ops::require_length(stated.size(), std::ssize(size), "kernel_shape");
  for (size_t i = 0; i < stated.size(); ++i) {
    node.checks().require_equal(stated[i], size[i], "kernel_shape and the size of the weights");
  }
  return size;
}

template <typename Convolve>
Value with_bias(Node& node, const Convolve& convolve) {
  const Value& x = node.input(0);
  ops::require_same_dtype(x, node.input(1));
  if (!node.has_input(2)) return convolve(x, node.input(1));
  ops::require_same_dtype(x, node.input(2));
  const Value y = convolve(widen(x), widen(node.input(1)));
  return as_type(y + along_axis(node, widen(node.input(2)), y, 1), x->dtype());
}

Values conv(Node& node) {
  return {with_bias(
      node, [&](const Value& data, const Value& weights) { return convolution(node, data, weights); })};
}

Values conv_transpose(Node& node) {
  const Value& x = node.input(0);
  const Shape size = kernel_shape(node, node.input(1));
  const int64_t rank = std::ssize(size);
  const ops::Window stated = stated_window(node, x, size);
  const Ints extra = per_axis(node, "output_padding", rank, 0);
  const AutoPad mode = auto_pad(node);
  Ints wanted = node.ints("output_shape", Ints());
  if (std::ssize(wanted) == rank + 2) wanted.erase(wanted.begin(), wanted.begin() + 2);
  if (!wanted.empty()) ops::require_length(wanted.size(), rank, "output_shape");

  ops::Window window = stated;
  Shape growth;
  for (int64_t i = 0; i < rank; ++i) {
    const Expr spread = x->shape()[i + 2] * stated.strides[i];
    const Expr full = spread - stated.strides[i] + span_of(size[i], stated.dilations[i]) + extra[i];
    Expr trimmed = stated.pad_before[i];
    Expr length = full - trimmed - stated.pad_after[i];
    if (!wanted.empty() || mode == AutoPad::kSameUpper || mode == AutoPad::kSameLower) {
      length = wanted.empty() ? spread : wanted[i];
      const Expr total = sym::max(full - length, 0);
      trimmed = mode == AutoPad::kSameUpper ? sym::floor_div(total, 2) : sym::ceil_div(total, 2);
    }
    window.pad_before[i] = trimmed;
    window.pad_after[i] = sym::max(full - trimmed - length, 0);
    growth.push_back(length + trimmed + window.pad_after[i] - full + extra[i]);
  }
  return {with_bias(node, [&](const Value& data, const Value& weights) {
    return ops::conv_transpose(data, weights, window, growth, node.integer("group", 1));
  })};
}

// Depthwise, over the input after the history that the last call left.
Values causal_conv(Node& node) {
  const Value& x = node.input(0);
  const Value& weights = node.input(1);
  ops::require_length(x->rank(), 3, "the input's shape");
  ops::require_length(weights->rank(), 3, "the weights' shape");
  const int64_t dilation = node.integer("dilation", 1);
  if (dilation < 1) throw InvalidModel("the dilation must be positive, not {}", dilation);
  if (!weights->shape()[0].is_constant()) throw Unsupported("the count of channels must be constant");
  const Expr& length = x->shape()[2];
  const Expr history = span_of(weights->shape()[2], dilation) - 1;
  const Value past =
      node.has_input(3) ? node.input(3) : broadcast(like(x, 0), {x->shape()[0], x->shape()[1], history});
  const Value all = ops::prim::concat({past, x}, 2);
  node.checks().require_equal(past->shape()[2], history, "the state's length and the kernel's reach");
  // The window must fit even if the input is empty.
  const ops::Window window{{1}, {dilation}, {0}, {sym::max(1 - length, 0)}};
  Value y =
      section(ops::conv(widen(all), widen(weights), window, weights->shape()[0].offset()), 2, 0, length);
  if (node.has_input(2)) y = y + along_axis(node, widen(node.input(2)), y, 1);
  if (node.choice("activation", {"none", "silu", "swish"}) != 0) y = y * ops::sigmoid(y);
  return {as_type(y, x->dtype()), section(all, 2, length, history)};
}

struct Pool {
  Ints size;
  ops::Window window;
  bool ceil_mode;
};

Pool pool_of(Node& node) {
  const Ints size = node.ints("kernel_shape");
  // Automatic padding gives the same sizes in both modes.
  return {size, window_of(node, node.input(0), Shape(size.begin(), size.end())),
          node.flag("ceil_mode") && auto_pad(node) == AutoPad::kNotSet};
}

// Where in its plane each of `largest` is first found. A tap in the padding finds nothing.
Value places_of(const Value& largest, const Value& x, const Pool& pool) {
  const int64_t rank = std::ssize(pool.size);
  const Shape plane(x->shape().begin() + 2, x->shape().end());
  Shape shape = largest->shape();
  shape.insert(shape.end(), pool.size.begin(), pool.size.end());
  const Exprs at = sym::axes(shape);
  Exprs index{at[0], at[1]};
  Expr strayed;
  for (int64_t i = 0; i < rank; ++i) {
    const Expr position = at[i + 2] * pool.window.strides[i] + at[rank + i + 2] * pool.window.dilations[i] -
                          pool.window.pad_before[i];
    index.push_back(sym::max(sym::min(position, plane[i] - 1), 0));
    strayed = strayed + sym::max(-position, 0) + sym::max(position - plane[i] + 1, 0);
  }
  const Value taps = ops::prim::view(x, shape, index);
  Shape spread = largest->shape();
  spread.resize(shape.size(), 1);
  const Value is_largest = binary(scalar::Op::kOr, equal(taps, with_shape(largest, spread)), is_nan(taps));
  const Expr nowhere = sym::product(plane);
  const Value place = ops::prim::iota(
      DType::kI64, shape, sym::flatten({index.begin() + 2, index.end()}, plane) + strayed * nowhere);
  return ops::reduce(ops::kMin, ops::where(is_largest, place, ops::size_value(DType::kI64, nowhere)),
                     ops::range(rank + 2, std::ssize(shape)), false);
}

Value column_major(Value place, const Shape& plane) {
  Value result = like(place, 0);
  for (const Expr& size : plane | std::views::reverse) {
    const Value extent = ops::size_value(DType::kI64, size);
    result = result * extent + binary(scalar::Op::kRemainder, place, extent);
    place = place / extent;
  }
  return result;
}

Values max_pool(Node& node) {
  const bool by_columns = node.flag("storage_order");
  const Pool pool = pool_of(node);
  const Value& x = node.input(0);
  const Value largest = ops::max_pool(x, pool.size, pool.window, pool.ceil_mode);
  if (!node.wants_output(1)) return {largest};
  const Shape plane(x->shape().begin() + 2, x->shape().end());
  node.checks().require_nonnegative(sym::product(plane) - 1, "the size of a plane less 1");
  const Value place = places_of(largest, x, pool);
  const Exprs at = sym::axes(place->shape());
  const Value start =
      ops::prim::iota(DType::kI64, place->shape(), (at[0] * x->shape()[1] + at[1]) * sym::product(plane));
  return {largest, start + (by_columns ? column_major(place, plane) : place)};
}

Values max_unpool(Node& node) {
  const Value& x = node.input(0);
  const Value& indices = node.input(1);
  const Ints size = node.ints("kernel_shape");
  const ops::Window window = stated_window(node, x, Shape(size.begin(), size.end()));
  Shape shape = x->shape();
  for (size_t i = 0; i < size.size(); ++i)
    shape[i + 2] =
        (shape[i + 2] - 1) * window.strides[i] + size[i] - window.pad_before[i] - window.pad_after[i];
  if (node.has_input(2)) shape = node.sizes_input(2);
  ops::require_length(shape.size(), x->rank(), "output_shape");
  ops::require_length(indices->rank(), x->rank(), "the indices' shape");
  for (int64_t i = 0; i < x->rank(); ++i)
    node.checks().require_equal(indices->shape()[i], x->shape()[i], "the sizes of the indices and the data");
  const Shape flat{sym::product(x->shape())};
  const Value zeros = broadcast(like(x, 0), {sym::product(shape)});
  return {with_shape(ops::prim::scatter(zeros, with_shape(indices, flat), with_shape(x, flat), 0), shape)};
}

Values average_pool(Node& node) {
  const Pool pool = pool_of(node);
  return {
      ops::avg_pool(node.input(0), pool.size, pool.window, pool.ceil_mode, node.flag("count_include_pad"))};
}

Value lp_pool(Node& node, const Value& x) {
  const int64_t p = node.integer("p", 2);
  if (p < 1) throw InvalidModel("p must be positive, not {}", p);
  Pool pool = pool_of(node);
  // With the overhang of ceil_mode as padding, each mean is over a whole window.
  const Shape result = ops::max_pool(x, pool.size, pool.window, pool.ceil_mode)->shape();
  Expr taps = 1;
  for (size_t i = 0; i < pool.size.size(); ++i) {
    const Expr end =
        (result[i + 2] - 1) * pool.window.strides[i] + span_of(pool.size[i], pool.window.dilations[i]);
    pool.window.pad_after[i] = sym::max(end - pool.window.pad_before[i] - x->shape()[i + 2], 0);
    taps = taps * pool.size[i];
  }
  const Value power = like(x, static_cast<double>(p));
  const Value terms = p == 2 ? x * x : binary(scalar::Op::kPower, unary(scalar::Op::kAbs, x), power);
  const Value sums =
      ops::avg_pool(terms, pool.size, pool.window, false, true) * ops::size_value(x->dtype(), taps);
  return p == 2 ? unary(scalar::Op::kSqrt, sums) : binary(scalar::Op::kPower, sums, 1 / power);
}

// Each pixel sums, over the taps of a block, the one column whose block puts that tap on it.
Value columns_to_image(Node& node, const Value& x) {
  ops::require_length(x->rank(), 3, "the shape of the columns");
  const Exprs image = node.sizes_input(1);
  const Exprs block = node.sizes_input(2);
  const int64_t rank = std::ssize(image);
  Shape shape{x->shape()[0], sym::floor_div(x->shape()[1], sym::max(sym::product(block), 1))};
  shape.insert(shape.end(), image.begin(), image.end());
  const ops::Window window = stated_window(node, broadcast(like(x, 0), shape), block);
  node.checks().require_equal(shape[1] * sym::product(block), x->shape()[1],
                              "the rows and those of whole blocks");
  shape.insert(shape.end(), block.begin(), block.end());
  const Exprs at = sym::axes(shape);
  const Exprs tap(at.end() - rank, at.end());
  Shape counts;
  Exprs column;
  Value is_hit = ops::literal(DType::kBool, 1);
  for (int64_t i = 0; i < rank; ++i) {
    const int64_t stride = window.strides[i];
    const Expr room =
        window.pad_before[i] + image[i] + window.pad_after[i] - span_of(block[i], window.dilations[i]);
    node.checks().require_nonnegative(room, "the padded size less the block's");
    counts.push_back(sym::floor_div(room, stride) + 1);
    const Expr start = at[i + 2] + window.pad_before[i] - tap[i] * window.dilations[i];
    column.push_back(sym::min(sym::floor_div(sym::max(start, 0), stride), counts.back() - 1));
    const Value miss = ops::prim::iota(DType::kI64, shape, start - column.back() * stride);
    is_hit = binary(scalar::Op::kAnd, is_hit, equal(miss, like(miss, 0)));
  }
  node.checks().require_equal(sym::product(counts), x->shape()[2], "the counts of blocks and of columns");
  const Value terms = ops::prim::view(
      x, shape,
      {at[0], at[1] * sym::product(block) + sym::flatten(tap, block), sym::flatten(column, counts)});
  return ops::reduce(ops::kSum, ops::where(is_hit, terms, like(x, 0)),
                     ops::range(rank + 2, std::ssize(shape)), false);
}

constexpr auto kRows = std::to_array<Row>({
    {"AveragePool", 1, average_pool},
    {"CausalConvWithState", 27, causal_conv},
    {"Col2Im", 18, formula<columns_to_image>},
    {"Conv", 1, conv},
    {"ConvTranspose", 1, conv_transpose},
    {"LpPool", 2, formula<lp_pool>},
    {"MaxPool", 1, max_pool},
    {"MaxUnpool", 9, max_unpool},
});

}  // namespace

ops::Window stated_window(Node& node, const Value& x, const Shape& size) {
  require_rank_at_least(x, 3);
  const int64_t rank = x->rank() - 2;
  ops::require_length(size.size(), rank, "the kernel's shape");
  Ints pads = per_axis(node, "pads", 2 * rank, 0);
  if (auto_pad(node) != AutoPad::kNotSet) pads.assign(pads.size(), 0);
  return {per_axis(node, "strides", rank, 1), per_axis(node, "dilations", rank, 1),
          Shape(pads.begin(), pads.begin() + rank), Shape(pads.begin() + rank, pads.end())};
}

Value convolution(Node& node, const Value& x, const Value& weights) {
  return ops::conv(x, weights, window_of(node, x, kernel_shape(node, weights)), node.integer("group", 1));
}

std::span<const Row> window_rows() { return kRows; }

}  // namespace onefold::onnx
