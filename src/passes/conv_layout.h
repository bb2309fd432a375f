// What the passes need to know of how a convolution lays out its data.
#pragma once

#include "graph/node.h"

namespace onefold::passes {

// Of the data and of the result.
int64_t channel_axis(const graph::Node& conv);

// With few input channels the kernel runs over the window's width and the channels as one loop, which it can
// do only on data that holds its own padding.
bool wants_padded_data(const graph::Node& conv);

}  // namespace onefold::passes
