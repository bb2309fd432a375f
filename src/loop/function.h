// Statements and functions of the loop IR. A function is one kernel: see base/kernel_abi.h.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "loop/expr.h"

namespace onefold::loop {

struct Stmt;
using Block = std::vector<Stmt>;

// How near the core a prefetch should bring its line.
enum class Cache : uint8_t { kL1, kL2 };

// A matrix product makes a square of this many sums a side, from a positive multiple of kMatrixStep words.
inline constexpr int kMatrixSide = 32;
inline constexpr int kMatrixStep = 16;

struct Stmt {
  enum class Kind : uint8_t {
    kFor,       // body, for `variable` over its extent
    kLet,       // variable = value if there is one, else index, for the rest of the block
    kIf,        // body where the scalar guard holds, else `otherwise`
    kAssign,    // local = value
    kStore,     // buffer[index] = value, where guard holds
    kAlias,     // `alias` starts at buffer[index] where the scalar guard holds, else at `fallback`
    kPrefetch,  // buffer[index], which may lie anywhere
    kOnce,      // body, unless this thread last ran it in this launch with the same `index`
    // buffer[r * kMatrixSide + c] = the dot products of factors[0][r * index + k] and
    // factors[1][k * kMatrixSide + c], over all k below `index`. Only for a target with a matrix unit.
    kMatrixProduct,
  };
  Kind kind = Kind::kFor;
  sym::Expr variable;
  sym::Expr index;
  Guard guard;
  Expr local;
  Expr value;
  Buffer buffer;
  Buffer alias;
  Buffer fallback;
  Cache cache = Cache::kL1;
  DotForm form = DotForm::kBytes;
  std::vector<Buffer> factors;
  Block body;
  Block otherwise;
};

struct ScratchBuffer {
  Buffer buffer;
  sym::Expr byte_offset;
};

struct Function {
  std::vector<Buffer> arguments;  // One that is written overlaps no other.
  sym::Exprs symbols;
  std::vector<ScratchBuffer> scratch;
  sym::Expr scratch_bytes;
  sym::Expr task;  // An index whose extent is the number of tasks. The body runs once for each.
  Block body;
  // Empty for 64-bit indices. Else sizes that fit 32 bits, as each argument's element count then does too.
  sym::Exprs int32_sizes;

  const sym::Expr& task_count() const { return task.atom()->a; }
};

struct Uses {
  sym::Exprs symbols;
  std::set<const BufferNode*> buffers;
};

// Throws InternalError if the function uses an index, a local or a buffer out of scope.
Uses verify(const Function& function);

// Functions with the same text are the same kernel.
std::string to_string(const Function& function);

}  // namespace onefold::loop
