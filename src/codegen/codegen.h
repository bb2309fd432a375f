// From loop functions to machine code. No LLVM type leaves this layer.
#pragma once

#include <cstdint>
#include <string>

#include "loop/function.h"
#include "target/target.h"

namespace onefold::codegen {

// Code and constants that run wherever they are placed, on a multiple of kCodeAlignment.
struct MachineCode {
  std::string bytes;
  uint64_t entry = 0;                   // Offset of the KernelFunction.
  std::vector<std::string> extensions;  // Those of the target that the code uses.
  std::string llvm_ir;                  // These two only with `listings`.
  std::string assembly;
};
inline constexpr int64_t kCodeAlignment = 64;

// May be called from several threads at once.
MachineCode generate(const loop::Function& function, const target::Target& target, bool listings);

// Takes what target::find_target takes, and LLVM's CPU names. Throws InvalidInput for any other name.
target::Target resolve_target(const std::string& name);

}  // namespace onefold::codegen
