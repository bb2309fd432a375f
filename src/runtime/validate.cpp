#include "runtime/validate.h"

#include <algorithm>

#include "base/error.h"

namespace onefold::runtime {
namespace {

void require(bool holds, std::string_view what) {
  if (!holds) throw InvalidModel("the program has an invalid {}", what);
}

bool below(int64_t position, size_t count) { return static_cast<uint64_t>(position) < count; }

void validate_size(const Program& program, uint64_t id) { require(id < program.sizes.size(), "size id"); }

void validate_steps(const Program& program) {
  for (size_t i = 0; i < program.sizes.size(); ++i) {
    const SizeStep& step = program.sizes[i];
    require(step.op <= SizeStep::Op::kMax, "size operation");
    if (step.op == SizeStep::Op::kSymbol) {
      require(below(step.a, program.symbols.size()), "symbol");
    } else if (step.op != SizeStep::Op::kConstant) {
      require(below(step.a, i) && below(step.b, i), "size operand");
    }
  }
}

void validate_port(const Program& program, const Port& port) {
  require(port.dtype <= DType::kF64, "element type");
  for (const Dimension& dimension : port.shape) validate_size(program, dimension.size);
}

void validate_inputs(const Program& program) {
  std::vector<char> bound(program.symbols.size());
  for (const Port& port : program.inputs) {
    validate_port(program, port);
    for (const Dimension& dimension : port.shape) {
      const SizeStep& step = program.sizes[dimension.size];
      if (step.op == SizeStep::Op::kSymbol) {
        bound[step.a] = 1;
      } else {
        require(step.op == SizeStep::Op::kConstant && step.a >= 0, "input size");
      }
    }
  }
  require(std::ranges::count(bound, 0) == 0, "symbol, which is a size of no input");
}

bool is_valid(const Program& program, const BufferRef& buffer) {
  switch (buffer.space) {
    case BufferRef::Space::kInput:
      return buffer.where < program.inputs.size();
    case BufferRef::Space::kOutput:
      return buffer.where < program.outputs.size();
    case BufferRef::Space::kWeights:
      return buffer.where <= program.weight_bytes;
    case BufferRef::Space::kWorkspace:
      return buffer.where < program.sizes.size();
  }
  return false;
}

void validate_launch(const Program& program, const Launch& launch) {
  require(launch.entry < program.code.size(), "kernel entry");
  for (const BufferRef& buffer : launch.buffers) require(is_valid(program, buffer), "buffer");
  for (const SizeId id : launch.sizes) validate_size(program, id);
  for (const SizeId id : {launch.tasks, launch.flops, launch.bytes}) validate_size(program, id);
}

}  // namespace

void validate(const Program& program) {
  validate_steps(program);
  validate_inputs(program);
  for (const Port& port : program.outputs) validate_port(program, port);
  for (const Check& check : program.checks) validate_size(program, check.size);
  for (const Launch& launch : program.launches) validate_launch(program, launch);
  validate_size(program, program.workspace_bytes);
  validate_size(program, program.scratch_bytes);
}

}  // namespace onefold::runtime
