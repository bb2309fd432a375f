// Constants that passes move into weights and biases.
#pragma once

#include "graph/node.h"

namespace onefold::passes {

// A constant in the place of an expression that needs no parameter.
graph::Value folded(const graph::Value& expression);
// The same for a node whose inputs are all constants; any other stays.
graph::Value folded_if_constant(const graph::Value& node);

bool has_symbolic_attribute(const graph::Node& node);
// Whether a few nodes of constant sizes compute it from constants alone.
bool is_constant_expression(const graph::Value& value);

bool all_elements(const graph::Value& constant, bool (*holds)(double));
bool is_finite(const graph::Value& constant);

// An operand that broadcasts to `node`, as a vector of one element or of one for each place on `axis`. Null
// if it is no constant, or varies along another axis.
graph::Value as_vector(const graph::Value& operand, const graph::Node& node, int64_t axis);

}  // namespace onefold::passes
