// The scalar operations in OpenCL C, with the meaning that scalar/op.h gives them. Operands are names or
// literals.
#pragma once

#include <string>
#include <vector>

#include "scalar/op.h"

namespace onefold::offload::opencl {

std::string c_type(DType dtype);
std::string literal(const Number& number);
// `dtype` is that of the last operand.
std::string applied(scalar::Op op, DType dtype, const std::vector<std::string>& operands);
std::string converted(const std::string& x, DType from, DType to);

}  // namespace onefold::offload::opencl
