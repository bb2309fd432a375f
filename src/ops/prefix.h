// The prefix primitive: running sums and their like.
#pragma once

#include "ops/primitives.h"

namespace onefold::ops::prim {

// log(exp(a) + exp(b)) with no overflow. Only a prefix has this operation.
inline constexpr std::string_view kLogAddExp = "log_add_exp";

// out[i] combines the elements along `axis` up to i, or with `reverse` from i on. With `exclusive` it leaves
// x[i] itself out. `op` is add, multiply, minimum, maximum or log_add_exp. 16-bit floats accumulate in
// float32.
extern const graph::Op kPrefix;  // op, axis, exclusive, reverse (flags)
Value prefix(std::string_view op, Value x, int64_t axis, bool exclusive = false, bool reverse = false);
// The result of combining nothing.
Number prefix_identity(const graph::Node& node, DType dtype);

}  // namespace onefold::ops::prim
