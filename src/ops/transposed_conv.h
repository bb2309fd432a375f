// Transposed convolutions. They expand into plain ones.
#pragma once

#include "ops/convolution.h"

namespace onefold::ops {

// Weights are [inputs, outputs / groups, window...] whatever the layout of the data. There is no bias.
// The full result grows at its end by `output_padding` zeros, and then loses the window's padding.
extern const graph::Op kConv1dTranspose;  // groups, output_padding, and a Window
extern const graph::Op kConv2dTranspose;
extern const graph::Op kConv3dTranspose;
Value conv_transpose(Value x, Value weights, const Window& window, Shape output_padding, int64_t groups);
bool is_conv_transpose(const graph::Node& node);

}  // namespace onefold::ops
