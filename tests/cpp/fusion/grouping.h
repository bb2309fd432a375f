// What the fusion tests share.
#pragma once

#include "fusion/fuse_ops.h"
#include "support/graphs.h"

namespace onefold::test {

// The groups as text. Also checks that they compute the same values.
inline std::string groups(const Value& result, const fusion::FuseOptions& options) {
  const FunctionPtr before = function_of(result);
  const FunctionPtr after = fusion::fuse_ops(before, options);
  expect_same_values(before, after);
  return operators(*after);
}

inline Value exps(Value x, int count) {
  for (int i = 0; i < count; ++i) x = unary(scalar::Op::kExp, x);
  return x;
}

}  // namespace onefold::test
