// Turns the functions of a module with control flow into procedures for the runtime's machine.
#pragma once

#include <functional>

#include "graph/function.h"
#include "runtime/program.h"

namespace onefold::driver {

// What procedures need of the rest of the compiler. Both give a position in a list of the program's.
struct Resources {
  std::function<size_t(const graph::FunctionPtr& stretch)> add_stage;
  std::function<size_t(const graph::Value& constant)> add_constant;
};

// Fills `program.procedures` with "main" and all that it can reach. Throws InvalidModel if a function or a
// size is not defined.
void add_procedures(const graph::Module& module, const Resources& resources, runtime::Program& program);

}  // namespace onefold::driver
