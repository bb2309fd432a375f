// Joins lowered kernels into a program: where each buffer lies, and how large everything is.
#pragma once

#include "graph/function.h"
#include "kernels/lower.h"
#include "runtime/program.h"

namespace onefold::driver {

struct Weight {
  graph::Value value;  // Depends on constants alone.
  uint64_t offset = 0;
};

struct Assembly {
  runtime::Program program;  // Still without code, entries and descriptions.
  std::vector<Weight> weights;
  sym::Expr workspace_bytes;
};

Assembly assemble(const graph::Module& module, const kernels::Lowered& lowered);

sym::Expr bytes_of(const graph::Value& tensor);

}  // namespace onefold::driver
