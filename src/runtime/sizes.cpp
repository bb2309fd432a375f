#include "runtime/sizes.h"

#include <algorithm>

#include "base/error.h"
#include "base/integer.h"

namespace onefold::runtime {
namespace {

using Op = SizeStep::Op;

void append_item(std::string& list, std::string_view item) {
  if (!list.empty()) list += ", ";
  list += item;
}

std::string input_names(const Program& program) {
  std::string names;
  for (const Port& port : program.inputs) append_item(names, fmt::format("'{}'", port.name));
  return names.empty() ? "none" : names;
}

std::string input_shapes(const Program& program, std::span<const Tensor> inputs) {
  std::string shapes;
  for (size_t i = 0; i < inputs.size(); ++i) {
    append_item(shapes, fmt::format("'{}' is {}", program.inputs[i].name, to_string(inputs[i].shape())));
  }
  return shapes;
}

[[noreturn]] void refuse(const Program& program, const Port& port, const Tensor& given,
                         std::string_view cause) {
  throw InvalidInput("input '{}' is {}{}, but the model wants {}: {}", port.name, name(given.dtype()),
                     to_string(given.shape()), describe(program, port), cause);
}

Ints bind_symbols(const Program& program, std::span<const Tensor> inputs) {
  Ints values(program.symbols.size());
  std::vector<const Port*> bound_by(values.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Port& port = program.inputs[i];
    const Tensor& given = inputs[i];
    if (given.dtype() != port.dtype) refuse(program, port, given, "the element type differs");
    if (given.shape().size() != port.shape.size()) refuse(program, port, given, "the rank differs");
    for (size_t axis = 0; axis < port.shape.size(); ++axis) {
      const SizeStep& step = program.sizes[port.shape[axis].size];
      const int64_t size = given.shape()[axis];
      if (step.op == Op::kConstant) {
        if (size != step.a) refuse(program, port, given, fmt::format("the size of axis {} differs", axis));
      } else if (bound_by[step.a] == nullptr) {
        bound_by[step.a] = &port;
        values[step.a] = size;
      } else if (size != values[step.a]) {
        refuse(program, port, given,
               fmt::format("'{}' is already {} in input '{}'", program.symbols[step.a], values[step.a],
                           bound_by[step.a]->name));
      }
    }
  }
  return values;
}

// Throws Unsupported on overflow.
int64_t evaluate(const SizeStep& step, const Ints& symbols, const Ints& earlier) {
  if (step.op == Op::kConstant) return step.a;
  if (step.op == Op::kSymbol) return symbols[step.a];
  const int64_t a = earlier[step.a];
  const int64_t b = earlier[step.b];
  switch (step.op) {
    case Op::kAdd:
      return checked_add(a, b);
    case Op::kMultiply:
      return checked_mul(a, b);
    case Op::kFloorDivide:
      return b == -1 ? checked_mul(a, b) : floor_div(a, b);
    case Op::kMin:
      return std::min(a, b);
    default:
      return std::max(a, b);
  }
}

void check_sizes(const Program& program, const Ints& sizes) {
  for (const Check& check : program.checks) {
    if (sizes[check.size] < 0) throw InvalidInput("{}", check.message);
  }
  for (const Port& port : program.outputs) {
    const Ints shape = shape_of(port, sizes);
    if (std::ranges::any_of(shape, [](int64_t size) { return size < 0; })) {
      throw InvalidInput("output '{}' would have the shape {}", port.name, to_string(shape));
    }
    checked_mul(element_count(shape), byte_size(port.dtype));
  }
  if (sizes[program.workspace_bytes] < 0 || sizes[program.scratch_bytes] < 0) {
    throw InvalidInput("a value inside the model would have a negative size");
  }
}

}  // namespace

std::optional<int64_t> constant_size(const Program& program, SizeId id) {
  const SizeStep& step = program.sizes[id];
  return step.op == Op::kConstant ? std::optional(step.a) : std::nullopt;
}

std::string describe(const Program& program, const Port& port) {
  std::string sizes;
  for (const Dimension& dimension : port.shape) {
    const std::optional<int64_t> size = constant_size(program, dimension.size);
    append_item(sizes, size ? std::to_string(*size) : dimension.text);
  }
  return fmt::format("{}[{}]", name(port.dtype), sizes);
}

size_t input_position(const Program& program, std::string_view name) {
  const auto port = std::ranges::find(program.inputs, name, &Port::name);
  if (port == program.inputs.end()) {
    throw InvalidInput("the model has no input '{}'; it has {}", name, input_names(program));
  }
  return port - program.inputs.begin();
}

Ints evaluate_sizes(const Program& program, std::span<const Tensor> inputs) {
  if (inputs.size() != program.inputs.size()) {
    throw InvalidInput("the number of inputs is {}, but the model wants {}: {}", inputs.size(),
                       program.inputs.size(), input_names(program));
  }
  const Ints symbols = bind_symbols(program, inputs);
  Ints sizes;
  sizes.reserve(program.sizes.size());
  try {
    for (const SizeStep& step : program.sizes) sizes.push_back(evaluate(step, symbols, sizes));
    check_sizes(program, sizes);
  } catch (const Error& error) {
    throw InvalidInput("the inputs do not fit the model ({}): {}", input_shapes(program, inputs),
                       error.what());
  }
  return sizes;
}

Ints shape_of(const Port& port, const Ints& sizes) {
  Ints shape;
  shape.reserve(port.shape.size());
  for (const Dimension& dimension : port.shape) shape.push_back(sizes[dimension.size]);
  return shape;
}

}  // namespace onefold::runtime
