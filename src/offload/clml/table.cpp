// What our types guarantee needs no check: that weights are OIHW, that a 2-D pool has 4-D data and positive
// windows, strides and dilations, that softmax is of floats, and that a batch norm's parameters have one
// shape.
#include <algorithm>
#include <span>

#include "offload/clml/clml.h"
#include "offload/tables.h"
#include "ops/convolution.h"
#include "ops/matmul.h"
#include "ops/normalization.h"
#include "ops/quantization.h"
#include "ops/reduction.h"
#include "ops/registry.h"
#include "ops/shape.h"
#include "ops/transposed_conv.h"

namespace onefold::offload::clml {
namespace {

using pattern::call;
using pattern::constant;
using pattern::Entry;

Entry convolution(const char* name, const Pattern& conv) {
  const Pattern biased = with_optional_bias(conv.as("layer"));
  const Pattern norm = call(ops::kBatchNorm, {biased, constant(), constant(), constant(), constant()});
  const Pattern kept = call(ops::kReshape, {norm}).where([](const Value& node) {
    return node->type == node->inputs[0]->type;
  });
  const Pattern normal = either({kept, norm, biased});
  const auto is_float32_or_16 = [](const Value& x) {
    return x->dtype() == DType::kF32 || x->dtype() == DType::kF16;
  };
  return {.name = name,
          .pattern = either({call(ops::kRelu, {normal}), call(ops::kClip, {normal, any(), any()}), normal}),
          .requirements = {captured("layer", "NCHW data",
                                    [](const Value& node) { return !node->attrs.flag("channels_last"); }),
                           captured("layer", "float32 or float16", is_float32_or_16), bias_by_channel()}};
}

// Holds if `test` does for each of the node's inputs from `first`, and before `end`.
Requirement inputs(size_t first, size_t end, std::string what, bool (*test)(const Value&)) {
  return captured("node", std::move(what), [=](const Value& node) {
    return std::ranges::all_of(std::span(node->inputs).subspan(first, end - first), test);
  });
}

Entry elementwise(std::string_view op, size_t operands) {
  Entry entry{.name = fmt::format("clml.{}", op), .pattern = call(ops::get_op(op)).as("node")};
  entry.requirements = {
      inputs(0, operands, "no scalar", [](const Value& x) { return x->rank() > 0; }),
      inputs(0, operands, "no int64", [](const Value& x) { return x->dtype() != DType::kI64; }),
      inputs(0, operands, "a first size of at most 1",
             [](const Value& x) { return sym::prove_less_equal(x->shape()[0], 1); })};
  if (op == "softmax") entry.requirements.erase(entry.requirements.begin() + 1);
  if (operands == 2) {
    entry.requirements.push_back(captured("node", "equal shapes", [](const Value& node) {
      return node->inputs[0]->shape() == node->inputs[1]->shape();
    }));
  }
  return entry;
}

Entry pool(const graph::Op& op) {
  const auto pads_outward = [](const Value& node) {
    const ops::Window window = ops::window_of(node->attrs);
    return std::ranges::all_of(window.pad_before, sym::prove_nonnegative) &&
           std::ranges::all_of(window.pad_after, sym::prove_nonnegative);
  };
  return {
      .name = fmt::format("clml.{}", op.name),
      .pattern = call(op).as("node"),
      .requirements = {inputs(0, 1, "positive sizes",
                              [](const Value& x) { return std::ranges::all_of(x->shape(), is_positive); }),
                       captured("node", "no negative padding", pads_outward)}};
}

Entry batch_norm() {
  return {.name = "clml.batch_norm",
          .pattern = call(ops::kReshape, {call(ops::kBatchNorm).as("node")}),
          .requirements = {
              inputs(1, 5, "constant parameters", [](const Value& x) { return x->is(graph::kConstant); }),
              inputs(1, 5, "float32 parameters", [](const Value& x) { return x->dtype() == DType::kF32; })}};
}

Entry global_avg_pool() {
  const auto has_extent = [](const Value& x) {
    return std::ranges::all_of(std::span(x->shape()).subspan(1), is_positive);
  };
  return {.name = "clml.global_avg_pool",
          .pattern = call(ops::kMean).with_attr("axes", Ints{2, 3}).as("node"),
          .requirements = {inputs(0, 1, "4-D data", [](const Value& x) { return x->rank() == 4; }),
                           inputs(0, 1, "positive sizes but for the batch", has_extent)}};
}

}  // namespace

pattern::Table table() {
  pattern::Table entries{convolution("clml.pad_conv2d", call(ops::kConv2d, {call(ops::prim::kPad), any()})),
                         convolution("clml.conv2d", call(ops::kConv2d)),
                         convolution("clml.conv2d_transpose", call(ops::kConv2dTranspose)), batch_norm()};
  for (const char* op : {"add", "subtract", "multiply", "divide", "maximum", "minimum"})
    entries.push_back(elementwise(op, 2));
  for (const char* op : {"softmax", "relu", "clip"}) entries.push_back(elementwise(op, 1));
  entries.insert(entries.end(), {pool(ops::kMaxPool2d),
                                 pool(ops::kAvgPool2d),
                                 global_avg_pool(),
                                 {"clml.reshape", call(ops::kReshape)}});
  return entries;
}

pattern::Table llm_table() {
  const auto is_float16 = [](const Match& m) {
    return m["x"]->dtype() == DType::kF16 && m.root()->dtype() == DType::kF16;
  };
  const auto is_one_batch = [](const Match& m) { return m.root()->rank() == 3 && m.root()->shape()[0] == 1; };
  const auto rows_fit = [](const Match& m) {
    return m["weight"]->rank() == 2 && m["weight"]->shape()[0] == m["x"]->shape().back();
  };
  const auto columns_fit = [](const Match& m) {
    return m["packed"]->shape().back() == m.root()->shape().back();
  };
  return {{.name = "clml.dequantize_matmul",
           .pattern = call(ops::kMatmul,
                           {any("x"), call(ops::kDequantize, {any("packed"), any("scales")}).as("weight")}),
           .requirements = {{"float16", is_float16},
                            {"a 3-D result whose first size is 1", is_one_batch},
                            {"a 2-D weight with a row for each column of x", rows_fit},
                            {"a packed weight with the result's last size", columns_fit}}}};
}

}  // namespace onefold::offload::clml
