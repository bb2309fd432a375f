// A compiled model as plain data: what the compiler hands to the runtime, and what a .fold file holds.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/dtype.h"

namespace onefold::runtime {

// A position in Program::sizes. All that depends on the inputs' shapes is computed there, once for each run.
using SizeId = uint32_t;

struct SizeStep {
  enum class Op : uint8_t { kConstant, kSymbol, kAdd, kMultiply, kFloorDivide, kMin, kMax };
  Op op = Op::kConstant;
  int64_t a = 0;  // The constant, a position in Program::symbols, or an earlier step.
  int64_t b = 0;  // An earlier step.
};

struct Dimension {
  SizeId size = 0;   // For an input, a kConstant or kSymbol step.
  std::string text;  // How to show it when it is not constant: "batch", "sequence + 1".
};

struct Port {
  std::string name;
  DType dtype = DType::kF32;
  std::vector<Dimension> shape;
};

// The inputs are refused if this size is negative.
struct Check {
  SizeId size = 0;
  std::string message;
};

struct BufferRef {
  enum class Space : uint8_t { kInput, kOutput, kWeights, kWorkspace };
  Space space = Space::kInput;
  uint64_t where = 0;  // The port's position, a byte offset into the weights, or the SizeId of a byte offset.
};

struct Launch {
  std::string name;
  uint64_t entry = 0;  // Offset in Program::code of a KernelFunction.
  std::vector<BufferRef> buffers;
  std::vector<SizeId> sizes;
  SizeId tasks = 0;
  SizeId flops = 0;
  SizeId bytes = 0;         // Read and written, counting each buffer once.
  std::string index_error;  // What to say if the kernel reports an index out of range.
};

struct Program {
  std::string target;
  std::vector<std::string> cpu_features;  // Needed to run `code`; named as in HostCpu.
  std::string options_json;
  std::string explain_json;

  std::vector<std::string> symbols;  // Each is a dimension of at least one input.
  std::vector<SizeStep> sizes;
  std::vector<Check> checks;
  std::vector<Port> inputs;
  std::vector<Port> outputs;     // Each has storage of its own, written by some launch. Names may repeat.
  std::vector<Launch> launches;  // Each may read what earlier ones wrote.
  SizeId workspace_bytes = 0;
  SizeId scratch_bytes = 0;  // For each thread.
  uint64_t weight_bytes = 0;
  std::string code;  // Position-independent machine code and its constants, to be placed on a page boundary.
};

}  // namespace onefold::runtime
