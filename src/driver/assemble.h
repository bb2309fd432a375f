// Lowers a module of fused groups, and joins the kernels into a program: where each buffer lies, and how
// large everything is.
#pragma once

#include "graph/function.h"
#include "kernels/lower.h"
#include "runtime/program.h"

namespace onefold::driver {

struct Weight {
  graph::Value value;  // Depends on constants alone.
  uint64_t offset = 0;
};

// A straight stretch of the module, which has become a stage.
struct LoweredStage {
  graph::FunctionPtr function;
  kernels::Lowered lowered;
};

struct Assembly {
  runtime::Program program;  // Still without code, entries and descriptions.
  std::vector<Weight> weights;
  std::vector<LoweredStage> stages;  // Their launches, end to end, are runtime::all_launches().
  sym::Expr workspace_bytes;         // Of all stages together.
  std::map<const graph::Function*, uint64_t> region_numbers;
};

using Lower = std::function<kernels::Lowered(const graph::Function&)>;
Assembly assemble(const graph::Module& module, const Lower& lower);

sym::Expr bytes_of(const graph::Value& tensor);
// Null unless the launch is an external call.
const graph::Function* external_of(const kernels::Launch& launch);
// Gives its position among the program's back ends.
uint64_t add_backend(runtime::Program& program, const std::string& name);

}  // namespace onefold::driver
