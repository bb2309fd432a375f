// The constant operand of a convolution or a matmul, as integers.
#pragma once

#include <optional>

#include "graph/node.h"

namespace onefold::passes {

// A dequantize of plain bytes to float32, with no offset. An int32 cast of one whose scale is 1 is looked
// through. Null for anything else.
graph::Value byte_dequantize(const graph::Value& operand);

// Whether the node has constant bytes for weights, with one scale and zero point for each output or for all.
bool has_byte_weights(const graph::Node& product);

struct IntegerWeights {
  graph::Value centred;  // Less their zero points: int8 if they fit, else int16.
  graph::Value sums;     // Of those, for each output, as int32.
  graph::Value scale;    // Of rank 0, or for each output.
};
IntegerWeights integer_weights(const graph::Node& product);

}  // namespace onefold::passes
