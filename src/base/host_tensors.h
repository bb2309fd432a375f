// The host routines' work on tensors. All throw InvalidInput if shapes or lengths do not fit.
#pragma once

#include <vector>

#include "base/tensor.h"

namespace onefold {

// Concatenates at least one part along an axis that they have, or stacks them along a new one.
Tensor join_tensors(std::vector<Tensor> parts, int64_t axis, bool new_axis);
// `lengths` lists those of the parts, or is a scalar, the length of all parts but the last. Parts that do not
// keep the axis must have the length 1.
std::vector<Tensor> cut_tensor(const Tensor& x, const Tensor& lengths, int64_t axis, bool keep_axis);

// int64[rank, count], in row-major order.
Tensor nonzero_indices(const Tensor& x);
// Equal elements keep their order, and NaN is the largest.
Tensor sorted_indices(const Tensor& x, int64_t axis, bool descending);
// Where each distinct slice along the axis first occurs, and which of those each slice is. They are in rising
// order if `sorted`, and else in the order of their occurrence. All NaNs are equal, as the two zeros are.
std::pair<Tensor, Tensor> distinct_slices(const Tensor& x, int64_t axis, bool sorted);

}  // namespace onefold
