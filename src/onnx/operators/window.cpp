// Convolutions and pools.
#include <algorithm>

#include "onnx/operators/common.h"
#include "onnx/operators/transposed_conv.h"
#include "ops/convolution.h"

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

// With the padding that the node states outright.
ops::Window stated_window(Node& node, const Value& x, const Shape& size) {
  require_rank_at_least(x, 3);
  const int64_t rank = x->rank() - 2;
  ops::require_length(size.size(), rank, "the kernel's shape");
  Ints pads = per_axis(node, "pads", 2 * rank, 0);
  if (auto_pad(node) != AutoPad::kNotSet) pads.assign(pads.size(), 0);
  return {per_axis(node, "strides", rank, 1), per_axis(node, "dilations", rank, 1),
          Shape(pads.begin(), pads.begin() + rank), Shape(pads.begin() + rank, pads.end())};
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
  const ops::Window window = window_of(node, node.input(0), kernel_shape(node, node.input(1)));
  const int64_t groups = node.integer("group", 1);
  return {with_bias(node, [&](const Value& data, const Value& weights) {
    return ops::conv(data, weights, window, groups);
  })};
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

  TransposedWindow window{
      .strides = stated.strides, .dilations = stated.dilations, .groups = node.integer("group", 1)};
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
    window.begin.push_back(trimmed);
    window.length.push_back(length);
  }
  return {with_bias(
      node, [&](const Value& data, const Value& weights) { return transposed_conv(data, weights, window); })};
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

Values max_pool(Node& node) {
  node.ignore({"storage_order"});  // It applies to the output of indices alone.
  const Pool pool = pool_of(node);
  return {ops::max_pool(node.input(0), pool.size, pool.window, pool.ceil_mode)};
}

Values average_pool(Node& node) {
  const Pool pool = pool_of(node);
  return {
      ops::avg_pool(node.input(0), pool.size, pool.window, pool.ceil_mode, node.flag("count_include_pad"))};
}

constexpr auto kRows = std::to_array<Row>({
    {"AveragePool", 1, average_pool},
    {"Conv", 1, conv},
    {"ConvTranspose", 1, conv_transpose},
    {"MaxPool", 1, max_pool},
});

}  // namespace

std::span<const Row> window_rows() { return kRows; }

}  // namespace onefold::onnx
