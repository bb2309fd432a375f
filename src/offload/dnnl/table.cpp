#include <algorithm>

#include "offload/dnnl/dnnl.h"
#include "offload/passes.h"
#include "offload/tables.h"
#include "ops/convolution.h"
#include "ops/matmul.h"
#include "ops/normalization.h"
#include "ops/reduction.h"
#include "ops/rules.h"
#include "passes/standard.h"

namespace onefold::offload::dnnl {
namespace {

using pattern::call;

constexpr size_t kMostAxes = 12;

Pattern with_post_operations(const Pattern& layer) {
  const Pattern biased = with_optional_bias(layer);
  const Pattern summed = either({biased, map_of(scalar::Op::kAdd, {biased, any("residual")})});
  const Pattern activated = either({call(ops::kRelu, {summed}), call(ops::kClip, {summed, any(), any()}),
                                    map_of(scalar::Op::kSigmoid, {summed}),
                                    map_of(scalar::Op::kTanh, {summed}), call(ops::kGelu, {summed})});
  return either({activated.as("activation"), summed});
}

bool has_plain_residual(const Match& match) {
  const Value& residual = match["residual"];
  return residual == nullptr ||
         (residual->type == match["layer"]->type && std::ranges::count(match.calls(), residual) == 0);
}

bool has_constant_bounds(const Value& activation) {
  return !activation->is(ops::kClip) ||
         passes::scalar_value(activation->inputs[1]) <= passes::scalar_value(activation->inputs[2]);
}

bool has_constant_sizes(const Value& x) { return sym::constants(x->shape()).has_value(); }

bool has_constant_padding(const Value& node) {
  const ops::Window window = ops::window_of(node->attrs);
  const auto is_plain = [](const sym::Expr& amount) { return amount.constant().value_or(-1) >= 0; };
  return std::ranges::all_of(window.pad_before, is_plain) && std::ranges::all_of(window.pad_after, is_plain);
}

bool has_inner_size(const Value& product) {
  return is_positive(product->inputs[0]->shape().end()[product->attrs.flag("transpose_a") ? -2 : -1]);
}

// Otherwise some window could hold nothing but padding.
bool is_solid_pool(const Value& pool) {
  const ops::Window window = ops::window_of(pool->attrs);
  const auto& size = pool->attrs.get<Ints>("size");
  for (size_t i = 0; i < size.size(); ++i) {
    if (window.dilations[i] != 1 ||
        std::max(window.pad_before[i].offset(), window.pad_after[i].offset()) >= size[i])
      return false;
  }
  return true;
}

bool divides_as_onednn_does(const Value& pool) {
  return !pool->attrs.flag("ceil_mode") || !pool->attrs.flag("count_padding");
}

bool is_over_spatial_axes(const Value& mean) {
  const int64_t rank = mean->inputs[0]->rank();
  return rank >= 3 && rank <= 5 && mean->attrs.get<Ints>("axes") == ops::range(2, rank);
}

bool has_row_parameters(const Value& norm) {
  const graph::Shape row(norm->shape().begin() + norm->attrs.get<int64_t>("axis"), norm->shape().end());
  return norm->inputs[1]->shape() == row && norm->inputs[2]->shape() == row;
}

Requirement on_layer(std::string what, bool (*test)(const Value&)) {
  return captured("layer", std::move(what), test);
}

}  // namespace

pattern::Table table() {
  const Requirement floats = each_dtype("float32", {DType::kF32});
  const Requirement ranks =
      each_tensor("at most 12 axes", [](const graph::Type& type) { return type.shape.size() <= kMostAxes; });
  const Requirement residual{"a residual of the layer's shape", has_plain_residual};
  const Requirement bounds = captured("activation", "constant bounds, in order", has_constant_bounds);
  const Requirement padding = on_layer("constant padding", has_constant_padding);
  const Requirement solid = on_layer("no dilation, and padding smaller than the window", is_solid_pool);
  const auto one_of = [](const graph::Op& a, const graph::Op& b, const graph::Op& c) {
    return either({call(a), call(b), call(c)}).as("layer");
  };
  return {
      {.name = "dnnl.convolution",
       .pattern = with_post_operations(passes::conv_of(any(), any("weights")).as("layer")),
       .requirements = {floats, captured("weights", "weights of constant sizes", has_constant_sizes), padding,
                        residual, bias_by_channel(), bounds}},
      {.name = "dnnl.matmul",
       .pattern = with_post_operations(call(ops::kMatmul).as("layer")),
       .requirements = {floats, ranks, on_layer("an inner size that cannot be 0", has_inner_size), residual,
                        bias_by_channel(), bounds}},
      {.name = "dnnl.max_pool",
       .pattern = one_of(ops::kMaxPool1d, ops::kMaxPool2d, ops::kMaxPool3d),
       .requirements = {floats, padding, solid}},
      {.name = "dnnl.avg_pool",
       .pattern = one_of(ops::kAvgPool1d, ops::kAvgPool2d, ops::kAvgPool3d),
       .requirements = {floats, padding, solid,
                        on_layer("at most one of ceil_mode and count_padding", divides_as_onednn_does)}},
      {.name = "dnnl.global_avg_pool",
       .pattern = call(ops::kMean).where(is_over_spatial_axes).as("layer"),
       .requirements = {floats}},
      {.name = "dnnl.softmax",
       .pattern = call(ops::kSoftmax).as("layer"),
       .requirements = {floats, on_layer("one axis",
                                         [](const Value& node) {
                                           return node->attrs.get<Ints>("axes").size() == 1;
                                         })}},
      {.name = "dnnl.layer_norm",
       .pattern = call(ops::kLayerNorm).as("layer"),
       .requirements = {floats, on_layer("a scale and a bias of the row's shape", has_row_parameters)}},
      {.name = "dnnl.batch_norm", .pattern = call(ops::kBatchNorm).as("layer"), .requirements = {floats}},
  };
}

Backend backend() {
  Backend result{.name = "dnnl",
                 .table = table(),
                 .cacheable = true,
                 .generate = generate,
                 .runtime = backend_runtime(),
                 .missing_to_run = missing_library};
  result.pipeline = partition(result);
  result.pipeline.insert(result.pipeline.begin(),
                         {passes::fold_constant(), passes::fold_batchnorm_to_conv2d()});
  return result;
}

}  // namespace onefold::offload::dnnl
