// The named operators that ONNX has too. Each rule declines the cases that its ONNX operator cannot say.
#include <algorithm>
#include <array>

#include "onnx/export/rule.h"
#include "ops/convolution.h"
#include "ops/rules.h"

namespace onefold::onnx::writing {
namespace {

using graph::Shape;

Name transposed(Step& s, const Name& x, Ints perm) {
  return s.out.node("Transpose", {x}, {{"perm", std::move(perm)}});
}

// ONNX's windows want the channels first.
Names write_sliding(Step& s, std::string_view op, Attributes attributes) {
  const ops::Window window = ops::window_of(s.node.attrs);
  Shape amounts = window.pad_before;
  amounts.insert(amounts.end(), window.pad_after.begin(), window.pad_after.end());
  const std::optional<Ints> pads = sym::constants(amounts);
  Ints perm = ops::range(0, s.node.rank());
  std::rotate(perm.begin() + 1, perm.end() - 1, perm.end());
  if (window.channels_last) s.in[0] = transposed(s, s.in[0], perm);
  if (pads) {
    attributes.push_back({"pads", *pads});
  } else {
    amounts.insert(amounts.begin() + std::ssize(window.pad_before), 2, 0);
    amounts.insert(amounts.begin(), 2, 0);
    s.in[0] = s.out.node("Pad", {s.in[0], s.sizes.list(amounts)});
  }
  attributes.push_back({"strides", window.strides});
  attributes.push_back({"dilations", window.dilations});
  const Name result = s.out.node(op, s.in, attributes);
  perm = ops::range(0, s.node.rank());
  std::rotate(perm.begin() + 1, perm.begin() + 2, perm.end());
  return {window.channels_last ? transposed(s, result, perm) : result};
}

Names write_conv(Step& s) {
  return is_float(s.dtype) ? write_sliding(s, "Conv", {{"group", s.attr<int64_t>("groups")}}) : Names();
}

Names write_conv_transpose(Step& s) {
  const ops::Window window = ops::window_of(s.node.attrs);
  const std::optional<Ints> extra = sym::constants(s.attr<Shape>("output_padding"));
  if (!is_float(s.dtype) || !extra || !sym::constants(window.pad_before) ||
      !sym::constants(window.pad_after) || !std::ranges::equal(*extra, window.strides, std::less()))
    return {};
  return write_sliding(s, "ConvTranspose",
                       {{"group", s.attr<int64_t>("groups")}, {"output_padding", *extra}});
}

Names write_pool(Step& s, bool average) {
  const ops::Window window = ops::window_of(s.node.attrs);
  const auto& size = s.attr<Ints>("size");
  const bool ceil_mode = s.node.attrs.flag("ceil_mode");
  const bool count_padding = s.node.attrs.flag("count_padding");
  // Runtimes want constant padding that is smaller than the window.
  for (size_t i = 0; i < size.size(); ++i) {
    for (const sym::Expr& amount : {window.pad_before[i], window.pad_after[i]}) {
      if (amount.constant().value_or(size[i]) >= size[i]) return {};
    }
  }
  if (!is_float(s.dtype) || (ceil_mode && count_padding)) return {};
  Attributes attributes{{"kernel_shape", size}, {"ceil_mode", int64_t{ceil_mode}}};
  if (average) attributes.push_back({"count_include_pad", int64_t{count_padding}});
  return write_sliding(s, average ? "AveragePool" : "MaxPool", std::move(attributes));
}

Names write_max_pool(Step& s) { return write_pool(s, false); }
Names write_avg_pool(Step& s) { return write_pool(s, true); }

Names write_matmul(Step& s) {
  for (size_t side = 0; side < 2; ++side) {
    Ints perm = ops::range(0, s.node.inputs[side]->rank());
    std::swap(perm.back(), perm[perm.size() - 2]);
    if (s.node.attrs.flag(side == 0 ? "transpose_a" : "transpose_b"))
      s.in[side] = transposed(s, s.in[side], perm);
  }
  return s.plain("MatMul");
}

Names write_softmax(Step& s, std::string_view op) {
  const auto& axes = s.attr<Ints>("axes");
  return axes.size() == 1 ? s.plain(op, {{"axis", axes[0]}}) : Names();
}

// ONNX holds epsilon as a float32, and takes the statistics in that type.
Attribute epsilon(const Step& s) { return {"epsilon", static_cast<float>(s.attr<double>("epsilon"))}; }

Names write_layer_norm(Step& s) {
  const int64_t axis = s.attr<int64_t>("axis");
  const Shape row(s.node.shape().begin() + axis, s.node.shape().end());
  if (s.dtype == DType::kF64 || s.input_shape(1) != row || s.input_shape(2) != row) return {};
  return s.plain("LayerNormalization", {{"axis", axis}, epsilon(s)});
}

Names write_batch_norm(Step& s) {
  if (s.dtype == DType::kF64 || s.attr<int64_t>("axis") != 1) return {};
  return s.plain("BatchNormalization", {epsilon(s)});
}

Names write_gelu(Step& s) {
  if (s.dtype == DType::kF64) return {};
  return s.plain("Gelu", {{"approximate", s.node.attrs.flag("tanh") ? "tanh" : "none"}});
}

Names write_on_floats(Step& s, std::string_view op) { return is_float(s.dtype) ? s.plain(op) : Names(); }

Names write_named_reduction(Step& s, std::string_view op) {
  return write_reduction(s, op, s.node.attrs.flag("keepdims"));
}

Names write_with_shape(Step& s, std::string_view op, const Attributes& attributes = {}) {
  return {s.out.node(op, {s.in[0], s.sizes.list(s.node.shape())}, attributes)};
}

Names write_transpose(Step& s) {
  return {s.node.rank() == 0 ? s.in[0] : transposed(s, s.in[0], s.attr<Ints>("perm"))};
}

// Going backward, the end would have to be -1, which ONNX counts from the other side.
Names write_slice(Step& s) {
  const auto& strides = s.attr<Ints>("strides");
  if (strides.empty() || std::ranges::min(strides) < 1) return {};
  const auto& begin = s.attr<Shape>("begin");
  Shape end;
  for (size_t i = 0; i < begin.size(); ++i) end.push_back(begin[i] + s.node.shape()[i] * strides[i]);
  return {s.out.node("Slice", {s.in[0], s.sizes.list(begin), s.sizes.list(end),
                               s.out.integers(ops::range(0, s.node.rank())), s.out.integers(strides)})};
}

Names write_split(Step& s) {
  const auto& sizes = s.attr<Shape>("sizes");
  return s.out.nodes("Split", {s.in[0], s.sizes.list(sizes)}, {{"axis", s.attr<int64_t>("axis")}},
                     sizes.size());
}

Names write_take(Step& s) {
  s.in[1] = s.out.cast(s.in[1], s.node.inputs[1]->dtype(), DType::kI64);
  return s.plain("Gather", {{"axis", s.attr<int64_t>("axis")}});
}

constexpr auto kRules = std::to_array<Rule>({
    {"conv1d", write_conv, true},
    {"conv2d", write_conv, true},
    {"conv3d", write_conv, true},
    {"conv1d_transpose", write_conv_transpose, true},
    {"conv2d_transpose", write_conv_transpose, true},
    {"conv3d_transpose", write_conv_transpose, true},
    {"max_pool1d", write_max_pool, true},
    {"max_pool2d", write_max_pool, true},
    {"max_pool3d", write_max_pool, true},
    {"avg_pool1d", write_avg_pool, true},
    {"avg_pool2d", write_avg_pool, true},
    {"avg_pool3d", write_avg_pool, true},
    {"matmul", write_matmul, true},
    {"log_softmax", [](Step& s) { return write_softmax(s, "LogSoftmax"); }, true},
    {"softmax", [](Step& s) { return write_softmax(s, "Softmax"); }, true},
    {"fast_softmax", [](Step& s) { return write_softmax(s, "Softmax"); }, true},
    {"layer_norm", write_layer_norm, true},
    {"batch_norm", write_batch_norm, true},
    {"relu", [](Step& s) { return write_on_floats(s, "Relu"); }, true},
    {"clip", [](Step& s) { return write_on_floats(s, "Clip"); }, true},
    {"gelu", write_gelu, true},
    {"fast_gelu", write_gelu, true},
    {"sum", [](Step& s) { return write_named_reduction(s, "ReduceSum"); }, true},
    {"prod", [](Step& s) { return write_named_reduction(s, "ReduceProd"); }, true},
    {"max", [](Step& s) { return write_named_reduction(s, "ReduceMax"); }, true},
    {"min", [](Step& s) { return write_named_reduction(s, "ReduceMin"); }, true},
    {"mean", [](Step& s) { return is_float(s.dtype) ? write_named_reduction(s, "ReduceMean") : Names(); },
     true},
    {"reshape", [](Step& s) { return write_with_shape(s, "Reshape", {{"allowzero", int64_t{1}}}); }},
    {"broadcast_to", [](Step& s) { return write_with_shape(s, "Expand"); }},
    {"transpose", write_transpose},
    {"strided_slice", write_slice},
    {"split", write_split},
    {"take", write_take},
});

}  // namespace

std::span<const Rule> operator_rules() { return kRules; }

}  // namespace onefold::onnx::writing
