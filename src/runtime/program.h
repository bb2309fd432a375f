// A compiled model as plain data: what the compiler hands to the runtime, and what a .fold file holds.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/dtype.h"

namespace onefold::runtime {

// A position in Stage::sizes. All that depends on the inputs' shapes is computed there, once for each run.
using SizeId = uint32_t;

struct SizeStep {
  // kOpen is the size of an output that only the run itself finds.
  enum class Op : uint8_t { kConstant, kSymbol, kAdd, kMultiply, kFloorDivide, kMin, kMax, kOpen };
  Op op = Op::kConstant;
  int64_t a = 0;  // The constant, a position in Stage::symbols, or an earlier step.
  int64_t b = 0;  // An earlier step.
};

struct Dimension {
  SizeId size = 0;   // For an input of the model, a kConstant or kSymbol step, if it is a tensor.
  std::string text;  // How to show it when it is not constant: "batch", "sequence + 1".
};

struct Port {
  std::string name;
  DType dtype = DType::kF32;
  std::vector<Dimension> shape;
  // Only a model's own ports may be more than a tensor: a sequence of such tensors, an optional one, or an
  // optional sequence. Their sizes are constant or open.
  uint8_t is_sequence = 0;
  uint8_t is_optional = 0;

  bool is_tensor() const { return is_sequence == 0 && is_optional == 0; }
};

// The inputs are refused if this size is negative.
struct Check {
  SizeId size = 0;
  std::string message;
};

struct BufferRef {
  enum class Space : uint8_t { kInput, kOutput, kWeights, kWorkspace, kState };
  Space space = Space::kInput;
  // The port's position, a byte offset into the weights, or the SizeId of a byte offset. State n is read at
  // 2n, and written there too if it grows in place, else at 2n + 1.
  uint64_t where = 0;
};

inline constexpr uint64_t kNoRegion = UINT64_MAX;

struct Launch {
  std::string name;
  uint64_t entry = 0;  // Offset in Program::code of a KernelFunction.
  std::vector<BufferRef> buffers;
  std::vector<SizeId> sizes;
  SizeId tasks = 0;
  SizeId flops = 0;
  SizeId bytes = 0;         // Read and written, counting each buffer once.
  std::string index_error;  // What to say if the kernel reports an index out of range.
  // For an external call, in the place of `entry`. Its buffers are the inputs and then the outputs.
  uint64_t region = kNoRegion;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
};

// A tensor that a context holds from one run to the next.
struct State {
  std::string name;
  SizeId bytes = 0;  // Enough for it before the run and after.
  uint8_t in_place = 0;
};

// A size of the state. Before the first run it is 0, unless an input gives it.
struct Carried {
  uint32_t symbol = 0;
  SizeId next = 0;  // Its value in the next run.
  uint8_t can_rewind = 0;
};

// Launches that run one after the other, with all their memory planned.
struct Stage {
  std::vector<std::string> symbols;
  std::vector<SizeStep> sizes;
  std::vector<Check> checks;
  std::vector<Port> inputs;
  std::vector<Port> outputs;     // Each has storage of its own, written by some launch. Names may repeat.
  std::vector<Launch> launches;  // Each may read what earlier ones wrote.
  SizeId workspace_bytes = 0;
  SizeId scratch_bytes = 0;   // For each thread.
  std::vector<State> states;  // Only in a program without control flow.
  std::vector<Carried> carried;
};

// A place for one value in a call of a procedure.
using Register = uint32_t;

struct Operand {
  Register where = 0;
  uint8_t is_last = 0;  // Nothing reads the value again, so the register lets go of it.
};

// Each has one result, but for kRun, which has those of its stage, and the last three, which have none.
struct Instruction {
  enum class Op : uint8_t {
    kRun,           // The stage `target`, on its inputs and then the values of its symbols.
    kHost,          // The routine `target` of base/host_routines.h.
    kConstant,      // The constant `target`.
    kNewReference,  // To the operand.
    kClose,         // The procedure `target` as a value. The operands are its last arguments.
    kCall,          // The procedure `target`.
    kApply,         // Calls the first operand on the others.
    kReturn,
    kJump,        // To the instruction `target`.
    kJumpUnless,  // Likewise, if the operand is false.
  };
  Op op = Op::kReturn;
  uint64_t target = 0;
  std::vector<Operand> operands;
  std::vector<Register> results;
  std::vector<int64_t> settings;  // Of a routine.
  std::string origin;             // Whom to name if a routine fails.
};

struct Procedure {
  uint32_t registers = 0;
  std::vector<Register> params;
  std::vector<Instruction> code;
};

// A tensor among the weights that a procedure passes on as it is.
struct Constant {
  DType dtype = DType::kF32;
  std::vector<int64_t> shape;
  uint64_t offset = 0;
};

// What a back end's code generator made of its part of the graph.
struct Region {
  std::string name;
  uint64_t backend = 0;  // A position in Program::backends.
  std::string code;
  std::vector<Constant> constants;
};

// Each symbol of the program's own stage is carried, or a dimension of an input. Without control flow, that
// stage is all that runs. With it, that stage only describes the ports, and the first procedure runs.
struct Program : Stage {
  std::string target;
  std::vector<std::string> cpu_features;  // Needed to run `code`; named as in HostCpu.
  std::string options_json;
  std::string explain_json;

  std::vector<Procedure> procedures;
  std::vector<Stage> stages;
  std::vector<Constant> constants;

  std::vector<std::string> backends;  // All that were asked for, even those that took nothing.
  std::vector<Region> regions;

  uint64_t weight_bytes = 0;
  std::string code;  // Position-independent machine code and its constants, to be placed on a page boundary.
};

// Those of the program's own stage, and then those of the others. Profiles and explanations have this order.
template <typename MaybeConstProgram>
auto all_launches(MaybeConstProgram& program) {
  std::vector<decltype(program.launches.data())> launches;
  for (auto& launch : program.launches) launches.push_back(&launch);
  for (auto& stage : program.stages) {
    for (auto& launch : stage.launches) launches.push_back(&launch);
  }
  return launches;
}

}  // namespace onefold::runtime
