// A loop function as LLVM IR.
#pragma once

#include "loop/function.h"
#include "target/target.h"

namespace llvm {
class Module;
}

namespace onefold::codegen {

inline constexpr const char* kEntryName = "kernel";

// Adds the function kEntryName, a KernelFunction, to the module.
void emit(const loop::Function& function, const target::Target& target, llvm::Module& module);

}  // namespace onefold::codegen
