// Places the intermediate tensors of a run in one block of memory, with symbolic sizes.
#pragma once

#include <vector>

#include "sym/expr.h"

namespace onefold::plan {

// Written by launch `first`, and last read by launch `last`.
struct Lifetime {
  sym::Expr bytes;
  size_t first = 0;
  size_t last = 0;
};

// The arena is a row of slots. Tensors whose lives do not overlap may share one, which is as large as the
// largest of them. So the plan holds for all sizes, and a run only evaluates it.
struct Arena {
  std::vector<sym::Exprs> slots;  // The sizes of each slot's tenants in bytes, rounded up to cache lines.
  std::vector<size_t> slot_of;    // For each lifetime.
};

// The largest of them.
sym::Expr slot_bytes(const sym::Exprs& tenants);

// `lifetimes` are in order of `first`.
Arena plan_arena(const std::vector<Lifetime>& lifetimes);

}  // namespace onefold::plan
