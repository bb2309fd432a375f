#include "runtime/validate.h"

#include <algorithm>

#include "base/error.h"
#include "base/host_routines.h"

namespace onefold::runtime {
namespace {

void require(bool holds, std::string_view what) {
  if (!holds) throw InvalidModel("the program has an invalid {}", what);
}

bool below(int64_t position, size_t count) { return static_cast<uint64_t>(position) < count; }

void validate_size(const Stage& stage, uint64_t id) { require(id < stage.sizes.size(), "size id"); }

void validate_steps(const Stage& stage) {
  for (size_t i = 0; i < stage.sizes.size(); ++i) {
    const SizeStep& step = stage.sizes[i];
    require(step.op <= SizeStep::Op::kOpen, "size operation");
    if (step.op == SizeStep::Op::kSymbol) {
      require(below(step.a, stage.symbols.size()), "symbol");
    } else if (step.op != SizeStep::Op::kConstant && step.op != SizeStep::Op::kOpen) {
      require(below(step.a, i) && below(step.b, i), "size operand");
    }
  }
}

void validate_port(const Program& program, const Stage& stage, const Port& port) {
  require(port.is_tensor() || (&stage == &program && !program.procedures.empty()), "kind of port");
  require(port.dtype <= kLastDType, "element type");
  for (const Dimension& dimension : port.shape) validate_size(stage, dimension.size);
}

void validate_inputs(const Program& program) {
  std::vector<char> bound(program.symbols.size());
  for (const Carried& carried : program.carried) bound[carried.symbol] = 1;
  for (const Port& port : program.inputs) {
    for (const Dimension& dimension : port.shape) {
      const SizeStep& step = program.sizes[dimension.size];
      if (step.op == SizeStep::Op::kOpen && !port.is_tensor()) continue;
      if (step.op == SizeStep::Op::kSymbol && port.is_tensor()) {
        bound[step.a] = 1;
      } else {
        require(step.op == SizeStep::Op::kConstant && step.a >= 0, "input size");
      }
    }
  }
  require(std::ranges::count(bound, 0) == 0, "symbol, which is a size of no input");
}

bool is_valid(const Program& program, const Stage& stage, const BufferRef& buffer) {
  switch (buffer.space) {
    case BufferRef::Space::kInput:
      return buffer.where < stage.inputs.size();
    case BufferRef::Space::kOutput:
      return buffer.where < stage.outputs.size();
    case BufferRef::Space::kWeights:
      return buffer.where <= program.weight_bytes;
    case BufferRef::Space::kWorkspace:
      return buffer.where < stage.sizes.size();
    case BufferRef::Space::kState:
      return buffer.where / 2 < stage.states.size() &&
             (buffer.where % 2 == 0 || stage.states[buffer.where / 2].in_place == 0);
  }
  return false;
}

void validate_launch(const Program& program, const Stage& stage, const Launch& launch) {
  if (launch.region == kNoRegion) {
    require(launch.entry < program.code.size(), "kernel entry");
  } else {
    require(launch.region < program.regions.size() && launch.entry == 0 &&
                launch.inputs.size() + launch.outputs.size() == launch.buffers.size(),
            "external call");
  }
  for (const Port& port : launch.inputs) validate_port(program, stage, port);
  for (const Port& port : launch.outputs) validate_port(program, stage, port);
  for (const BufferRef& buffer : launch.buffers) require(is_valid(program, stage, buffer), "buffer");
  for (const SizeId id : launch.sizes) validate_size(stage, id);
  for (const SizeId id : {launch.tasks, launch.flops, launch.bytes}) validate_size(stage, id);
}

void validate_stage(const Program& program, const Stage& stage) {
  validate_steps(stage);
  for (const Port& port : stage.inputs) validate_port(program, stage, port);
  for (const Port& port : stage.outputs) validate_port(program, stage, port);
  for (const Check& check : stage.checks) validate_size(stage, check.size);
  for (const Launch& launch : stage.launches) validate_launch(program, stage, launch);
  validate_size(stage, stage.workspace_bytes);
  validate_size(stage, stage.scratch_bytes);
  for (const State& state : stage.states) validate_size(stage, state.bytes);
  for (const Carried& carried : stage.carried) {
    require(carried.symbol < stage.symbols.size(), "symbol");
    validate_size(stage, carried.next);
  }
  require(stage.states.empty() || program.procedures.empty(), "state");
}

void validate_constant(const Program& program, const Constant& constant) {
  require(constant.dtype <= kLastDType, "element type");
  require(std::ranges::all_of(constant.shape, [](int64_t size) { return size >= 0; }), "shape of a constant");
  uint64_t bytes = std::ranges::count(constant.shape, 0) > 0 ? 0 : byte_size(constant.dtype);
  for (const int64_t size : constant.shape)
    require(!__builtin_mul_overflow(bytes, size, &bytes), "shape of a constant");
  require(constant.offset <= program.weight_bytes && bytes <= program.weight_bytes - constant.offset,
          "constant");
}

// The kinds of the values, and the arguments of a call, are checked when the instruction runs.
bool is_valid(const Program& program, const Procedure& procedure, const Instruction& instruction) {
  using Op = Instruction::Op;
  const uint64_t target = instruction.target;
  const size_t operands = instruction.operands.size();
  const size_t results = instruction.results.size();
  switch (instruction.op) {
    case Op::kRun:
      return target < program.stages.size() && results == program.stages[target].outputs.size() &&
             operands == program.stages[target].inputs.size() + program.stages[target].symbols.size();
    case Op::kHost:
      return target < host_routines().size() && results == 1 &&
             operands >= host_routines()[target].least_arguments &&
             instruction.settings.size() == host_routines()[target].settings;
    case Op::kConstant:
      return target < program.constants.size() && results == 1;
    case Op::kNewReference:
    case Op::kApply:
      return operands >= 1 && results == 1;
    case Op::kClose:
    case Op::kCall:
      return target < program.procedures.size() && results == 1;
    case Op::kReturn:
      return operands == 1;
    case Op::kJump:
    case Op::kJumpUnless:
      return target < procedure.code.size() && operands == (instruction.op == Op::kJump ? 0 : 1);
  }
  return false;
}

void validate_procedure(const Program& program, const Procedure& procedure) {
  const auto validate_register = [&](Register where) { require(where < procedure.registers, "register"); };
  std::ranges::for_each(procedure.params, validate_register);
  size_t written = procedure.params.size();
  for (const Instruction& instruction : procedure.code) {
    require(is_valid(program, procedure, instruction), "instruction");
    std::ranges::for_each(instruction.operands, validate_register, &Operand::where);
    std::ranges::for_each(instruction.results, validate_register);
    written += instruction.results.size();
  }
  require(procedure.registers <= written, "number of registers");
  require(!procedure.code.empty() && procedure.code.back().op == Instruction::Op::kReturn,
          "end of a procedure");
}

}  // namespace

void validate(const Program& program) {
  validate_stage(program, program);
  validate_inputs(program);
  for (const Stage& stage : program.stages) validate_stage(program, stage);
  for (const Constant& constant : program.constants) validate_constant(program, constant);
  for (const Region& region : program.regions) {
    require(region.backend < program.backends.size(), "back end");
    for (const Constant& constant : region.constants) validate_constant(program, constant);
  }
  for (const Procedure& procedure : program.procedures) validate_procedure(program, procedure);
}

}  // namespace onefold::runtime
