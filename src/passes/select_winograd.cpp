// SelectWinograd. Marks the 3 x 3 convolutions that Winograd's method would finish sooner. It changes the
// last bits, and may spread a NaN or an infinity over the outputs that are computed together.
#include <algorithm>

#include "base/integer.h"
#include "ops/convolution.h"
#include "passes/standard.h"

namespace onefold::passes {
namespace {

using graph::Value;

// Times are in multiply-adds of one lane. Weights come from memory at batch 1, while the products run.
constexpr double kWeightBytesPerVectorStep = 2.5;
constexpr double kTransformCostPerElement = 8;
constexpr double kPlainFilterCost = 1.9;  // Of transforming the filters between the products.
constexpr double kRequiredGain = 1.15;
constexpr int64_t kMinChannels = 16;

bool qualifies(const graph::Node& node) {
  return ops::suits_winograd(node) &&
         std::min(node.inputs[1]->shape()[0].offset(), node.inputs[1]->shape()[1].offset()) >= kMinChannels;
}

struct Method {
  int64_t side = 1;  // Of the squares of outputs; 1 stands for the direct method.
  bool plain_filters = false;
};

double predicted_time(const graph::Node& conv, const Method& method, const target::Target& target) {
  const auto size = [&](size_t axis) { return sym::estimate(conv.shape()[axis]); };
  const int64_t count = size(0) * ceil_div(size(1), method.side) * ceil_div(size(2), method.side);
  const auto squares = static_cast<double>(method.plain_filters ? round_up(count, 4) : count);
  const auto points = static_cast<double>((method.side + 2) * (method.side + 2));
  const auto inputs = static_cast<double>(conv.inputs[1]->shape()[1].offset());
  const auto outputs = static_cast<double>(size(3));
  const double products = squares * points * inputs * outputs * (method.plain_filters ? kPlainFilterCost : 1);
  const double weight_bytes = (method.plain_filters ? 9 : points) * inputs * outputs * 4;
  const double transforms =
      method.side == 1 ? 0 : squares * points * (inputs + outputs) * kTransformCostPerElement;
  return std::max(products, weight_bytes * target.float_lanes() / kWeightBytesPerVectorStep) + transforms;
}

// Winograd's products stay in float32, while a direct convolution takes the lower precision.
double direct_speed(const target::Target& target) {
  if (target.precision == target::Precision::kF32) return 1;
  const double bfloat16 = target.has_matrix_unit() ? 8 : 1.7;
  return target.precision == target::Precision::kBf16 ? bfloat16 : bfloat16 / 3;
}

graph::FunctionPtr select(const graph::FunctionPtr& function, const Context& context) {
  std::vector<Method> methods{{2, false}, {4, false}};
  if (context.target.vector_registers >= 32) methods.push_back({4, true});
  return graph::transform(function, [&](const Value& /*old*/, const Value& node) {
    if (!qualifies(*node)) return node;
    const auto time = [&](const Method& method) { return predicted_time(*node, method, context.target); };
    const Method best = std::ranges::min(methods, {}, time);
    if (time(best) * kRequiredGain * direct_speed(context.target) >= time({})) return node;
    return graph::make(
        *node->op, node->inputs,
        node->attrs.with("winograd", best.side).with("plain_filters", int64_t{best.plain_filters}));
  });
}

}  // namespace

Pass select_winograd() { return function_pass("SelectWinograd", 3, select); }

}  // namespace onefold::passes
