// The host routines that are sequential numerical methods. They work in float64, and throw InvalidInput if a
// shape does not fit.
#pragma once

#include "base/tensor.h"

namespace onefold {

// Of the square matrices in the last two axes.
Tensor determinants(const Tensor& x);

// x is [..., length, 2]: real and imaginary parts. The inverse divides by the length. It takes
// O(length log length) time at any length.
Tensor fourier_transform(const Tensor& x, bool inverse);

}  // namespace onefold
