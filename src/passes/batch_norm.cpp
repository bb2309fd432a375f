#include "passes/batch_norm.h"

#include "ops/elementwise.h"

namespace onefold::passes {

using graph::Value;

Affine affine_of(const graph::Node& batch_norm) {
  const auto parameter = [&](size_t position) {
    const Value& given = batch_norm.inputs[position];
    return given->dtype() == batch_norm.dtype() ? given : ops::cast(given, batch_norm.dtype());
  };
  const Value epsilon = ops::literal(batch_norm.dtype(), batch_norm.attrs.get<double>("epsilon"));
  const Value scale =
      ops::divide(parameter(1), ops::apply(scalar::Op::kSqrt, {ops::add(parameter(4), epsilon)}));
  return {scale, ops::subtract(parameter(2), ops::multiply(parameter(3), scale))};
}

}  // namespace onefold::passes
