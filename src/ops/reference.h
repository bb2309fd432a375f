// The meaning of each primitive, one element at a time.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "base/tensor.h"
#include "graph/node.h"

namespace onefold::ops {

// The value of each symbolic size, by name.
using Sizes = std::map<std::string, int64_t>;

// Index variables, which belong to sym::axes(), take their values from `at`.
int64_t value_of(const sym::Expr& e, const Sizes& sizes, const Ints& at = {});
Ints values_of(const sym::Exprs& list, const Sizes& sizes, const Ints& at = {});

// Visits the indices of a shape in row-major order.
void for_each_index(const Ints& shape, const std::function<void(const Ints&)>& visit);
// The row-major position of an index, which must be in range.
int64_t position_of(const Ints& index, const Ints& shape);

// `node` is a constant or a primitive. Throws InvalidInput if an index taken from data is out of range.
Tensor evaluate_primitive(const graph::Node& node, const std::vector<Tensor>& inputs, const Sizes& sizes);

}  // namespace onefold::ops
