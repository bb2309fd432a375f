#include "passes/integer/weights.h"

#include <algorithm>
#include <cstring>

#include "ops/convolution.h"
#include "ops/matmul.h"
#include "ops/quantization.h"
#include "passes/constants.h"
#include "passes/matching.h"

namespace onefold::passes {
namespace {

// So many products of centred bytes always fit int32.
constexpr int64_t kDeepestSum = INT32_MAX / (255 * 255);

int64_t output_axis(const graph::Node& product) {
  return product.is(ops::kMatmul) && !product.attrs.flag("transpose_b") ? 1 : 0;
}

}  // namespace

Value byte_dequantize(const Value& operand) {
  const bool is_integer_cast = operand->is(ops::kCast) && operand->dtype() == DType::kI32;
  const Value& node = is_integer_cast ? operand->inputs[0] : operand;
  if (!node->is(ops::kDequantize) || node->dtype() != DType::kF32 || node->inputs.size() > 3) return nullptr;
  const DType dtype = node->inputs[0]->dtype();
  const bool is_plain = (dtype == DType::kU8 || dtype == DType::kI8) &&
                        node->attrs.get<int64_t>("bits") == 0 && node->attrs.get<int64_t>("block") == 0 &&
                        (node->inputs.size() == 2 || node->inputs[2]->dtype() == dtype);
  return is_plain && (!is_integer_cast || scalar_value(node->inputs[1]) == 1) ? node : nullptr;
}

bool has_byte_weights(const graph::Node& product) {
  if (!ops::is_conv(product) && (!product.is(ops::kMatmul) || product.inputs[1]->rank() != 2)) return false;
  const Value weights = byte_dequantize(product.inputs[1]);
  if (!weights ||
      !std::ranges::all_of(weights->inputs, [](const Value& x) { return x->is(graph::kConstant); }))
    return false;
  const int64_t axis = output_axis(product);
  const auto is_by_output = [&](const Value& x) {
    return x->rank() == 0 || weights->attrs.get<int64_t>("axis") == axis;
  };
  const int64_t count = sym::product(weights->shape()).offset();
  return std::all_of(weights->inputs.begin() + 1, weights->inputs.end(), is_by_output) && count > 0 &&
         (product.dtype() == DType::kI32 || count / weights->shape()[axis].offset() <= kDeepestSum);
}

IntegerWeights integer_weights(const graph::Node& product) {
  const Value node = byte_dequantize(product.inputs[1]);
  const Tensor& bytes = *graph::constant_value(node->inputs[0]);
  const int64_t outputs = bytes.shape()[output_axis(product)];
  std::vector<int32_t> zero_points(outputs);
  if (node->inputs.size() > 2) {
    const Tensor& given = *graph::constant_value(node->inputs[2]);
    for (int64_t i = 0; i < outputs; ++i)
      zero_points[i] = static_cast<int32_t>(given.at(i % given.size()).as_int());
  }

  const Tensor centred(DType::kI16, bytes.shape());
  auto* to = reinterpret_cast<int16_t*>(centred.bytes().mutable_data());
  const auto* from = reinterpret_cast<const uint8_t*>(bytes.bytes().data());
  const int bias = bytes.dtype() == DType::kI8 ? 128 : 0;
  const int64_t run = output_axis(product) == 0 ? bytes.size() / outputs : 1;
  std::vector<uint32_t> sums(outputs);  // They wrap, as the products' own sums do.
  bool fits_bytes = true;
  for (const uint8_t* const end = from + bytes.size(); from != end;) {
    for (int64_t output = 0; output < outputs; ++output) {
      for (int64_t i = 0; i < run; ++i) {
        const int number = static_cast<uint8_t>(*from++ + bias) - bias - zero_points[output];
        *to++ = static_cast<int16_t>(number);
        sums[output] += number;
        fits_bytes &= number >= INT8_MIN && number <= INT8_MAX;
      }
    }
  }
  const Tensor sum_tensor(DType::kI32, {outputs});
  std::memcpy(sum_tensor.bytes().mutable_data(), sums.data(), sum_tensor.bytes().size());
  const Value numbers = graph::constant(centred);
  return {fits_bytes ? folded(ops::cast(numbers, DType::kI8)) : numbers, graph::constant(sum_tensor),
          node->inputs[1]};
}

}  // namespace onefold::passes
