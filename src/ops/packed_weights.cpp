#include "ops/packed_weights.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>

#include "base/integer.h"
#include "graph/structure.h"
#include "ops/quantization.h"

namespace onefold::ops {
namespace {

using Factor = PackedLayout::Factor;
using Parameter = PackedLayout::Parameter;

constexpr int64_t kWordBytes = 4;

template <typename T>
T element(const Tensor& tensor, int64_t flat) {
  T value;
  std::memcpy(&value, tensor.bytes().data() + (flat * sizeof value), sizeof value);
  return value;
}

bool is_byte(DType dtype) { return dtype == DType::kU8 || dtype == DType::kI8; }

// Multiplies `product` by a scale, zero point or offset of `user`, an element of which covers `covered` of
// the depth. False if it has no packed form.
bool collect(const Value& operand, const graph::Node& user, int64_t axis, int64_t covered,
             Parameter& product) {
  const int64_t block = user.attrs.get<int64_t>("block");
  if (operand->rank() > 0 && (user.attrs.get<int64_t>("axis") == axis) != (block > 0)) return false;
  const int64_t size = user.shape()[axis].offset();
  const int64_t period = covered * (block > 0 ? std::min(block, size) : size);
  if (operand->is(kDequantize)) {
    return operand->rank() == 2 && operand->dtype() == DType::kF32 && operand->inputs.size() == 2 &&
           operand->attrs.get<int64_t>("bits") == 0 && operand->inputs[0]->is(graph::kConstant) &&
           collect(operand->inputs[0], user, axis, covered, product) &&
           collect(operand->inputs[1], *operand, axis, period, product);
  }
  const Tensor* tensor = graph::constant_value(operand);
  if (tensor == nullptr ||
      (!is_byte(tensor->dtype()) && !is_half(tensor->dtype()) && tensor->dtype() != DType::kF32))
    return false;
  if (operand->rank() == 0) {
    product.uniform *= static_cast<float>(tensor->at(0).as_double());
    return true;
  }
  const Ints strides = block > 0 ? Ints{tensor->shape()[1], 1} : Ints{1, 1};
  product.factors.push_back({*tensor, strides[1 - axis], strides[axis], period, tensor->dtype()});
  return true;
}

std::array<Parameter*, 3> parameters_of(PackedLayout& layout) {
  return {&layout.scale, &layout.zero_point, &layout.offset};
}

// All that shapes and attributes decide.
std::optional<PackedLayout> outline(const graph::Node& node, int64_t axis) {
  const Tensor* numbers = graph::constant_value(node.inputs[0]);
  if (numbers == nullptr || node.rank() != 2 || !is_byte(numbers->dtype()) || sym::product(node.shape()) == 0)
    return std::nullopt;
  PackedLayout layout{
      .depth_axis = axis, .columns = node.shape()[1 - axis].offset(), .depth = node.shape()[axis].offset()};
  for (size_t i = 1; i < node.inputs.size(); ++i) {
    Parameter& parameter = *parameters_of(layout)[i - 1] = {};
    if (!collect(node.inputs[i], node, axis, 1, parameter)) return std::nullopt;
    for (const Factor& factor : parameter.factors) {
      if (factor.period < layout.depth && factor.period % (kStepDepth / 2) != 0) return std::nullopt;
    }
  }
  return layout;
}

std::optional<uint16_t> exact_float16(float value) {
  // Scaling by 2^-112 corrects the exponent's bias.
  const float scaled = std::abs(value) * 0x1p-112F;
  const auto bits = std::bit_cast<uint32_t>(scaled);
  if ((bits & 0x1fffU) != 0 || bits >> 13U >= 0x7c00 || scaled * 0x1p112F != std::abs(value))
    return std::nullopt;
  return (bits >> 13U) | (std::signbit(value) ? 0x8000U : 0U);
}

DType narrowest_type(const Tensor& tensor) {
  if (tensor.dtype() != DType::kF32) return tensor.dtype();
  const auto all = [&](const auto& holds) {
    for (int64_t i = 0, count = tensor.size(); i < count; ++i) {
      if (!holds(element<float>(tensor, i))) return false;
    }
    return true;
  };
  if (all([](float value) { return std::bit_cast<uint32_t>(value) << 16U == 0; })) return DType::kBF16;
  return all(exact_float16) ? DType::kF16 : DType::kF32;
}

// Symmetric weights often come with a whole tensor of equal zero points.
void drop_uniform_factors(Parameter& parameter) {
  std::erase_if(parameter.factors, [&](const Factor& factor) {
    const std::string_view bytes = factor.source.bytes().view();
    if (!bytes.starts_with(bytes.substr(byte_size(factor.dtype)))) return false;
    parameter.uniform *= static_cast<float>(factor.source.at(0).as_double());
    return true;
  });
}

// Narrow numbers may have come one to a byte.
void measure_numbers(const Tensor& numbers, PackedLayout& layout) {
  const uint8_t bias = numbers.dtype() == DType::kI8 ? 128 : 0;
  uint8_t low = UINT8_MAX;
  uint8_t high = 0;
  for (const char byte : numbers.bytes().view()) {
    const auto number = static_cast<uint8_t>(byte + bias);
    low = std::min(low, number);
    high = std::max(high, number);
  }
  layout.lowest = low - bias;
  layout.bits = std::max(static_cast<int>(std::bit_width<unsigned>(high - low)), 2);
}

// A record is the shortest stretch of whole steps that no entry reaches out of.
void arrange_records(PackedLayout& layout) {
  int64_t span = kStepDepth;
  const int64_t whole = round_up(layout.depth, kStepDepth);
  for (Parameter* parameter : parameters_of(layout)) {
    drop_uniform_factors(*parameter);
    for (Factor& factor : parameter->factors) {
      if (factor.period >= layout.depth) factor.period = whole;
      layout.group = std::gcd(layout.group, factor.period);
      span = std::min(std::lcm(span, factor.period), whole);
    }
  }
  layout.record_steps = span / kStepDepth;
  for (Parameter* parameter : parameters_of(layout)) {
    for (Factor& factor : parameter->factors) {
      factor.dtype = narrowest_type(factor.source);
      factor.first_word = layout.header_words;
      layout.header_words +=
          ceil_div(span, factor.period) * layout.width * byte_size(factor.dtype) / kWordBytes;
    }
  }
}

// Past the last column or the depth, it repeats the last entries and writes numbers of 0.
class Writer {
 public:
  Writer(const graph::Node& node, PackedLayout layout)
      : layout_(std::move(layout)),
        planes_(layout_.planes()),
        numbers_(*graph::constant_value(node.inputs[0])) {
    const int64_t bits = node.attrs.get<int64_t>("bits");
    source_bits_ = bits == 0 ? 8 : bits;
    const Ints strides{numbers_.shape()[1] * 8, source_bits_};
    column_bits_ = strides[1 - layout_.depth_axis];
    depth_bits_ = strides[layout_.depth_axis];
  }

  void write(std::byte* to) {
    const int64_t span = layout_.record_steps * kStepDepth;
    for (int64_t column = 0; column < layout_.columns; column += layout_.width) {
      for (int64_t depth = 0; depth < layout_.depth; depth += span) {
        for (const Parameter* parameter : parameters_of(layout_)) {
          for (const Factor& factor : parameter->factors) to = write_entries(factor, column, depth, span, to);
        }
        for (int64_t step = 0; step < layout_.record_steps; ++step) {
          for (int64_t c = 0; c < layout_.width; ++c)
            write_step(quads_at(column + c, depth + (step * kStepDepth)), to + (c * kWordBytes));
          to += layout_.step_words() * kWordBytes;
        }
      }
    }
  }

 private:
  using Quads = std::array<uint32_t, kStepQuads>;

  std::byte* write_entries(const Factor& factor, int64_t first_column, int64_t first_depth, int64_t span,
                           std::byte* to) const {
    const int size = byte_size(factor.dtype);
    for (int64_t depth = first_depth; depth < first_depth + span; depth += factor.period) {
      const int64_t entry = std::min(depth, layout_.depth - 1) / factor.period;
      for (int64_t column = first_column; column < first_column + layout_.width; ++column, to += size) {
        const int64_t flat =
            (std::min(column, layout_.columns - 1) * factor.column_stride) + (entry * factor.entry_stride);
        if (factor.dtype == factor.source.dtype()) {
          std::memcpy(to, factor.source.bytes().data() + (flat * size), size);
          continue;
        }
        const uint16_t half = factor.dtype == DType::kBF16
                                  ? element<uint32_t>(factor.source, flat) >> 16U
                                  : exact_float16(element<float>(factor.source, flat)).value_or(0);
        std::memcpy(to, &half, sizeof half);
      }
    }
    return to;
  }

  Quads quads_at(int64_t column, int64_t depth) const {
    std::array<uint8_t, kStepDepth> numbers{};
    const int64_t count = column < layout_.columns ? std::min(kStepDepth, layout_.depth - depth) : 0;
    const auto* bytes = reinterpret_cast<const uint8_t*>(numbers_.bytes().data());
    uint64_t bit = (column * column_bits_) + (depth * depth_bits_);
    if (count == kStepDepth && depth_bits_ == 4 && bit % 8 == 0) {
      for (size_t i = 0; i < numbers.size() / 2; ++i) {
        numbers[2 * i] = bytes[(bit / 8) + i] & 15U;
        numbers[(2 * i) + 1] = bytes[(bit / 8) + i] >> 4U;
      }
      return std::bit_cast<Quads>(numbers);
    }
    const unsigned mask = (1U << source_bits_) - 1;
    const uint64_t last_bit = source_bits_ - 1;
    for (int64_t i = 0; i < count; ++i, bit += depth_bits_) {
      const unsigned pair = bytes[bit / 8] | (unsigned{bytes[(bit + last_bit) / 8]} << 8U);
      numbers[i] = ((pair >> (bit % 8)) & mask) - layout_.lowest;
    }
    return std::bit_cast<Quads>(numbers);
  }

  void write_step(const Quads& quads, std::byte* to) const {
    Quads words{};
    for (const PackedLayout::Plane& plane : planes_) {
      const uint32_t mask = ((1U << plane.bits) - 1) * 0x01010101U;
      for (unsigned quad = 0, bit = plane.low_bit * 8; quad < kStepQuads; ++quad, bit += plane.bits)
        words[bit / 8] |= ((quads[quad] >> plane.low_bit) & mask) << (bit % 8);
    }
    for (int row = 0; row < layout_.bits; ++row)
      std::memcpy(to + (row * layout_.width * kWordBytes), &words[row], kWordBytes);
  }

  PackedLayout layout_;
  std::vector<PackedLayout::Plane> planes_;
  Tensor numbers_;
  int64_t source_bits_ = 0;
  // Strides of the numbers.
  int64_t column_bits_ = 0;
  int64_t depth_bits_ = 0;
};

graph::Type infer_packed(graph::Call& call) {
  return graph::Type::tensor(DType::kU32, {call.attrs.get<int64_t>("words")});
}

}  // namespace

std::vector<PackedLayout::Plane> PackedLayout::planes() const {
  std::vector<Plane> list;
  for (int done = 0; done < bits; done += list.back().bits)
    list.push_back({static_cast<int>(std::bit_floor<unsigned>(bits - done)), done});
  return list;
}

int64_t PackedLayout::records() const { return ceil_div(depth, record_steps * kStepDepth); }

int64_t natural_depth_axis(const graph::Node& dequantize) {
  if (dequantize.inputs[1]->rank() == 0) return 1;
  const int64_t axis = dequantize.attrs.get<int64_t>("axis");
  return dequantize.attrs.get<int64_t>("block") > 0 ? axis : 1 - axis;
}

bool can_pack(const graph::Node& dequantize, int64_t depth_axis) {
  return outline(dequantize, depth_axis).has_value();
}

PackedLayout packed_layout(const graph::Node& dequantize, int64_t depth_axis, int64_t width) {
  PackedLayout layout = outline(dequantize, depth_axis).value();
  layout.width = width;
  layout.bits = static_cast<int>(dequantize.attrs.get<int64_t>("bits"));
  if (layout.bits == 0) measure_numbers(*graph::constant_value(dequantize.inputs[0]), layout);
  arrange_records(layout);
  return layout;
}

const graph::Op kPackedWeights{.name = "packed_weights", .infer = infer_packed};

Value packed_weights(const Value& dequantize, const PackedLayout& layout) {
  const int64_t words = ceil_div(layout.columns, layout.width) * layout.panel_words();
  return make(kPackedWeights, {dequantize},
              {{"axis", layout.depth_axis}, {"width", layout.width}, {"words", words}});
}

void write_packed_weights(const graph::Node& packed, std::byte* destination) {
  const graph::Node& node = *packed.inputs[0];
  Writer(node, packed_layout(node, packed.attrs.get<int64_t>("axis"), packed.attrs.get<int64_t>("width")))
      .write(destination);
}

}  // namespace onefold::ops
