#include "passes/conv_layout.h"

namespace onefold::passes {
namespace {

// One AVX-512 vector of float32.
constexpr int64_t kFewChannels = 16;

}  // namespace

int64_t channel_axis(const graph::Node& conv) {
  return conv.attrs.flag("channels_last") ? conv.rank() - 1 : 1;
}

bool wants_padded_data(const graph::Node& conv) {
  const sym::Expr& channels_in_group = conv.inputs[1]->shape()[1];
  const bool depthwise = channels_in_group == 1 && conv.attrs.get<int64_t>("groups") > 1;
  return !depthwise && sym::prove_less(channels_in_group, kFewChannels);
}

}  // namespace onefold::passes
