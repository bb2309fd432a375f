// SelectWinograd. Marks the 3 x 3 convolutions that Winograd's method would finish sooner. It changes the
// last bits, and may spread a NaN or an infinity over the outputs that are computed together.
#include <algorithm>

#include "base/integer.h"
#include "graph/structure.h"
#include "ops/convolution.h"
#include "passes/standard.h"

namespace onefold::passes {
namespace {

using graph::Value;

// Times are in multiply-adds of one lane. Weights come from memory at batch 1, while the products run.
constexpr double kWeightBytesPerVectorStep = 2.5;
constexpr double kTransformCostPerElement = 8;
constexpr double kRequiredGain = 1.15;
constexpr int64_t kMinChannels = 16;

bool qualifies(const graph::Node& node) {
  if (!node.is(ops::kConv2d) || node.dtype() != DType::kF32 || node.attrs.get<int64_t>("groups") != 1)
    return false;
  const ops::Window window = ops::window_of(node.attrs);
  const Tensor* weights = graph::constant_value(node.inputs[1]);
  return weights != nullptr && weights->shape()[2] == 3 && weights->shape()[3] == 3 &&
         std::min(weights->shape()[0], weights->shape()[1]) >= kMinChannels && window.channels_last &&
         window.strides == Ints{1, 1} && window.dilations == Ints{1, 1} &&
         node.inputs[0]->shape()[3].is_constant();
}

// For squares of `side` outputs; a side of 1 stands for the direct method.
double predicted_time(const graph::Node& conv, int64_t side, const target::Target& target) {
  const auto size = [&](size_t axis) { return sym::estimate(conv.shape()[axis]); };
  const auto squares = static_cast<double>(size(0) * ceil_div(size(1), side) * ceil_div(size(2), side));
  const auto points = static_cast<double>((side + 2) * (side + 2));
  const auto inputs = static_cast<double>(conv.inputs[1]->shape()[1].offset());
  const auto outputs = static_cast<double>(size(3));
  const double weights = points * inputs * outputs;
  const double streaming = weights * 4 * target.float_lanes() / kWeightBytesPerVectorStep;
  const double transforms = side == 1 ? 0 : squares * points * (inputs + outputs) * kTransformCostPerElement;
  return std::max(squares * weights, streaming) + transforms;
}

graph::FunctionPtr select(const graph::FunctionPtr& function, const Context& context) {
  return graph::transform(function, [&](const Value& /*old*/, const Value& node) {
    if (!qualifies(*node)) return node;
    const auto time = [&](int64_t side) { return predicted_time(*node, side, context.target); };
    const int64_t side = time(4) < time(2) ? 4 : 2;
    return time(side) * kRequiredGain < time(1)
               ? graph::make(*node->op, node->inputs, node->attrs.with("winograd", side))
               : node;
  });
}

}  // namespace

Pass select_winograd() { return function_pass("SelectWinograd", 3, select); }

}  // namespace onefold::passes
