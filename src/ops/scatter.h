// The scatter primitive, which writes at positions that come from data.
#pragma once

#include <optional>

#include "ops/primitives.h"

namespace onefold::ops::prim {

// A copy of `data` in which updates[i] goes to i with its coordinate along `axis` replaced by indices[i].
// Along the other axes, `updates` is as large as data. An axis of `indices` is that of `updates`, or 1.
// A negative index counts from the end; one out of range makes the run fail.
//
// Updates land in their order. Without `op` each replaces the element, so the last one wins.
extern const graph::Op kScatter;  // axis, [op]
Value scatter(Value data, Value indices, Value updates, int64_t axis, std::optional<scalar::Op> op = {});

}  // namespace onefold::ops::prim
