// FoldBatchnormToConv2D, for convolutions of any rank. Regroups the arithmetic, so the last bits may differ.
#include "ops/normalization.h"
#include "ops/shape.h"
#include "passes/batch_norm.h"
#include "passes/constants.h"
#include "passes/conv_layout.h"
#include "passes/matching.h"
#include "passes/standard.h"

namespace onefold::passes {
namespace {

using enum scalar::Op;

Value by_channel(const Value& constant, const graph::Node& conv) {
  return as_vector(constant, conv, channel_axis(conv));
}

// (conv + bias) * scale + shift as a convolution and a bias. All but the convolution may be absent.
Value absorb(const Match& match, const Uses& uses, const Affine& affine) {
  Value conv = match["conv"];
  Value bias = match["bias"] ? by_channel(match["bias"], *conv) : nullptr;
  if ((match["bias"] && !bias) || !uses.only_feed(match.calls(), match.root())) return nullptr;
  if (affine.scale) {
    // An infinite scale would turn the zeros among the weights into NaN.
    const Value scale = folded(affine.scale);
    if (!is_finite(scale)) return nullptr;
    const Value weights = folded(ops::multiply(conv->inputs[1], along_axis(scale, 0, conv->rank())));
    conv = graph::make(*conv->op, {conv->inputs[0], weights}, conv->attrs);
    if (bias) bias = ops::multiply(bias, scale);
  }
  if (affine.shift) bias = bias ? ops::add(bias, affine.shift) : affine.shift;
  return bias ? ops::add(conv, folded(along_axis(bias, channel_axis(*conv), conv->rank()))) : conv;
}

Value absorb_batch_norm(const Match& match, const Uses& uses) {
  const bool over_channels = match.root()->attrs.get<int64_t>("axis") == channel_axis(*match["conv"]);
  return over_channels ? absorb(match, uses, affine_of(*match.root())) : nullptr;
}

Value absorb_scale(const Match& match, const Uses& uses) {
  Value scale = by_channel(match["scale"], *match["conv"]);
  return scale ? absorb(match, uses, {.scale = std::move(scale)}) : nullptr;
}

Value absorb_shift(const Match& match, const Uses& uses) {
  Value shift = by_channel(match["shift"], *match["conv"]);
  return shift ? absorb(match, uses, {.shift = std::move(shift)}) : nullptr;
}

}  // namespace

Rules fold_batchnorm_rules() {
  const Pattern constant = pattern::constant();
  const Pattern conv = conv_of(any(), constant).where(is_wide_float).as("conv");
  const Pattern biased = map_of(kAdd, {conv, constant.as("bias")});
  const Pattern layer = either({biased, conv});
  return {
      {"batch norm after conv",
       pattern::call(ops::kBatchNorm, {layer, constant, constant, constant, constant}), absorb_batch_norm},
      {"scale after conv", map_of(kMultiply, {layer, constant.as("scale")}), absorb_scale},
      {"second bias after conv", map_of(kAdd, {biased, constant.as("shift")}), absorb_shift},
  };
}

Pass fold_batchnorm_to_conv2d() { return rule_pass("FoldBatchnormToConv2D", 1, fold_batchnorm_rules); }

}  // namespace onefold::passes
