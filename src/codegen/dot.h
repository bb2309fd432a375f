// Dot products and the matrix unit: the only users of a target's extensions.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include "loop/function.h"
#include "target/target.h"

namespace onefold::codegen {

// Those of the target's extensions that the function's code will hold. LLVM is told of no others, so a model
// that needs none runs on every CPU of its level.
std::vector<std::string> extensions_used(const loop::Function& function, const target::Target& target);

// The operands are equally wide.
llvm::Value* emit_dot(llvm::IRBuilder<>& builder, const target::Target& target, loop::DotForm form,
                      llvm::Value* sums, llvm::Value* a, llvm::Value* b);

// The matrix unit's registers are set up when a kernel starts and given back when it ends, since the thread
// may run other libraries' code in between.
class MatrixUnit {
 public:
  explicit MatrixUnit(llvm::IRBuilder<>& builder) : b_(builder) {}

  static bool is_used_by(const loop::Function& function);
  void acquire();
  void release();
  // See Stmt::Kind::kMatrixProduct.
  void product(loop::DotForm form, llvm::Value* sums, llvm::Value* a, llvm::Value* b, llvm::Value* words);

 private:
  llvm::IRBuilder<>& b_;
};

}  // namespace onefold::codegen
