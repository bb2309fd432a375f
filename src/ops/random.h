// Random numbers. Drawing a key is the only effect: the elements are a pure function of the key and their
// position, so they fuse like any others and do not depend on the thread count.
#pragma once

#include <optional>

#include "graph/function.h"
#include "ops/primitives.h"

namespace onefold::ops {

// A uint64 scalar, new each time. With a seed, each run of the model draws the same series.
extern const graph::Op kRandomKey;  // seed (negative for none)
Value random_key(std::optional<int64_t> seed = {});

// In [0, 1).
extern const graph::Op kRandomUniform;  // dtype, shape
Value random_uniform(Value key, DType dtype, Shape shape);

// With mean 0 and variance 1.
extern const graph::Op kRandomNormal;  // dtype, shape
Value random_normal(Value key, DType dtype, Shape shape);

// Gives the seed to each key that has none.
graph::Module with_seed(graph::Module module, int64_t seed);

}  // namespace onefold::ops
