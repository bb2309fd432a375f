#include "kernels/packed_weights.h"

#include <algorithm>

#include "graph/structure.h"
#include "ops/quantization.h"

namespace onefold::kernels {
namespace {

using loop::Expr;
using ops::kStepDepth;
using Factor = ops::PackedLayout::Factor;
using Parameter = ops::PackedLayout::Parameter;
using enum scalar::Op;

Expr word(double value) { return loop::constant(DType::kU32, value); }

Expr shifted_down(Expr x, const sym::Expr& count) {
  if (count == 0) return x;
  const bool up = count.is_constant() && count.offset() < 0;
  return loop::apply(up ? kLeftShift : kRightShift,
                     {std::move(x), loop::convert(loop::index_value(up ? -count : count), DType::kU32)});
}

bool is_zero(const Parameter& parameter) { return parameter.factors.empty() && parameter.uniform == 0; }

// `entry` gives a factor's value in its stored type.
Expr value_of(const Parameter& parameter, const std::function<Expr(const Factor&)>& entry) {
  Expr product;
  if (parameter.factors.empty() || parameter.uniform != 1)
    product = loop::constant(DType::kF32, parameter.uniform);
  for (const Factor& factor : parameter.factors) {
    const Expr value = loop::convert(entry(factor), DType::kF32);
    product = product ? product * value : value;
  }
  return product;
}

}  // namespace

bool is_compressed_constant(const graph::Node& node) {
  return node.is(ops::kDequantize) && node.attrs.flag("fused") && node.inputs[0]->is(graph::kConstant);
}

PackedWeights::PackedWeights(const graph::Value& dequantize, int64_t depth_axis, const target::Target& target,
                             Elements& elements)
    : layout_(ops::packed_layout(*dequantize, depth_axis, int64_t{kVectors} * target.float_lanes())),
      words_(elements.buffer(ops::packed_weights(dequantize, layout_))) {}

std::optional<float> PackedWeights::common_zero_point() const {
  if (!layout_.zero_point.factors.empty() || !is_zero(layout_.offset)) return std::nullopt;
  return layout_.zero_point.uniform - static_cast<float>(layout_.lowest);
}

Expr PackedWeights::element(const sym::Expr& column, const sym::Expr& depth, const loop::Guard& guard) const {
  const int64_t span = layout_.record_steps * kStepDepth;
  const sym::Expr record = sym::floor_div(column, layout_.width) * layout_.panel_words() +
                           sym::floor_div(depth, span) * layout_.record_words();
  const sym::Expr place = sym::mod(column, layout_.width);
  const sym::Expr step = first_word({record, sym::floor_div(sym::mod(depth, span), kStepDepth)});
  const sym::Expr quad = sym::floor_div(sym::mod(depth, kStepDepth), 4);
  Expr number;
  for (const auto& [bits, low_bit] : layout_.planes()) {
    const sym::Expr row = sym::floor_div(quad * bits, 8) + low_bit;
    const Expr field = shifted_down(loop::load(words_, step + row * layout_.width + place, guard),
                                    sym::mod(depth, 4) * 8 + sym::mod(quad * bits, 8));
    const Expr part = shifted_down(loop::apply(kAnd, {field, word((1 << bits) - 1)}), -low_bit);
    number = number ? loop::apply(kOr, {number, part}) : part;
  }
  const auto entry = [&](const Factor& factor) {
    const int size = byte_size(factor.dtype);
    const sym::Expr byte =
        (sym::floor_div(sym::mod(depth, span), factor.period) * layout_.width + place) * size;
    const Expr bits =
        shifted_down(loop::load(words_, record + factor.first_word + sym::floor_div(byte, 4), guard),
                     sym::mod(byte, 4) * 8);
    return loop::bitcast(size == 4 ? bits : loop::convert(bits, size == 2 ? DType::kU16 : DType::kU8),
                         factor.dtype);
  };
  const Expr whole = loop::bitcast(number, DType::kI32) + loop::constant(DType::kI32, layout_.lowest);
  const Expr scaled = (loop::convert(whole, DType::kF32) - value_of(layout_.zero_point, entry)) *
                      value_of(layout_.scale, entry);
  return is_zero(layout_.offset) ? scaled : scaled + value_of(layout_.offset, entry);
}

sym::Expr PackedWeights::first_word(const Step& step) const {
  return step.record + layout_.header_words + step.number * layout_.step_words();
}

Expr PackedWeights::quad(const Step& step, int quad, const sym::Expr& column) const {
  Expr numbers;
  for (const auto& [bits, low_bit] : layout_.planes()) {
    Expr part = loop::load(words_, first_word(step) + (low_bit + (quad * bits / 8)) * layout_.width + column);
    if (bits < 8) {
      const uint32_t mask = (((1U << bits) - 1) << low_bit) * 0x01010101U;
      part = loop::apply(kAnd, {shifted_down(part, (quad * bits % 8) - low_bit), word(mask)});
    }
    numbers = numbers ? loop::apply(kOr, {numbers, part}) : part;
  }
  return numbers;
}

PackedWeights::Line PackedWeights::line(loop::Builder& builder, const Step& step, int64_t depth,
                                        const sym::Expr& column) const {
  const auto entry = [&](const Factor& factor) {
    return loop::load(
        builder.reinterpret("entries", words_, step.record + factor.first_word, factor.dtype),
        sym::floor_div(step.number * kStepDepth + depth, factor.period) * layout_.width + column);
  };
  const Expr scale = builder.declare("scale", value_of(layout_.scale, entry));
  const Expr first = loop::constant(DType::kF32, layout_.lowest) - value_of(layout_.zero_point, entry);
  const Expr bias = is_zero(layout_.offset)
                        ? first * scale
                        : loop::multiply_add(first, scale, value_of(layout_.offset, entry));
  return {scale, builder.declare("bias", bias)};
}

}  // namespace onefold::kernels
