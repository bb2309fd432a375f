// What the two directions of FoldScaleAxis share. A scale is a constant vector along one axis. Moving it
// regroups the arithmetic, so the last bits may differ.
#pragma once

#include <optional>

#include "graph/node.h"

namespace onefold::passes {

// What a scale must be like to travel between a value and some weights.
struct ScalePath {
  int64_t axis = 0;
  bool positive = false;  // It crosses a relu.
  bool divides = false;   // A bias is divided by it.

  bool admits(const graph::Value& scale) const;
  // The path that serves both, if they have the same axis.
  std::optional<ScalePath> joined(const ScalePath& other) const;
};

// An add, a bias_add or a multiply of a tensor that has the result's shape, and of a constant along an axis.
struct VectorStep {
  bool multiplies = false;
  size_t data = 0;  // Which input the tensor is.
  graph::Value vector;
};
std::optional<VectorStep> as_vector_step(const graph::Value& node, int64_t axis);
// The same step with another vector.
graph::Value with_vector(const graph::Value& node, const VectorStep& step, const graph::Value& vector,
                         int64_t axis);

// A convolution or a matmul, in float32 or float64.
bool is_layer(const graph::Value& node);
// The layer with a vector multiplied into one axis of its weights.
graph::Value with_scaled_weights(const graph::Value& layer, const graph::Value& scale, int64_t axis);

}  // namespace onefold::passes
