// Sizes that a model computes from its data. Each becomes a symbol that the run binds.
#pragma once

#include <optional>
#include <vector>

#include "graph/node.h"

namespace onefold::onnx {

// For each element of an integer tensor, what import knows of it: exporters join known sizes with others.
// Throws Unsupported unless the number of elements is known, and small.
std::vector<std::optional<sym::Expr>> partly_known_elements(const graph::Value& x);

// As an int64 vector, with the same limit.
graph::Value as_list(const graph::Value& x);
graph::Value as_list(const sym::Exprs& sizes);

// The elements. The run fails if one that was not known is negative.
sym::Exprs read_sizes(const graph::Value& x);
// These may be negative. One that was not known is clamped to [-limit, limit].
sym::Exprs read_integers(const graph::Value& x, int64_t limit);

}  // namespace onefold::onnx
