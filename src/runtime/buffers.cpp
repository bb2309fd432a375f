#include "runtime/buffers.h"

#include <algorithm>

#include "base/error.h"

namespace onefold::runtime {
namespace {

uintptr_t start_of(const Bytes& bytes) { return reinterpret_cast<uintptr_t>(bytes.data()); }

void refuse_overlap(const Port& port, const Tensor& buffer, std::span<const Tensor> others,
                    const std::vector<Port>& their_ports, std::string_view kind) {
  for (size_t i = 0; i < others.size(); ++i) {
    if (!overlap(buffer.bytes(), others[i].bytes())) continue;
    throw InvalidInput("the buffer for output '{}' overlaps {} '{}'", port.name, kind, their_ports[i].name);
  }
}

}  // namespace

bool is_aligned(const Tensor& tensor) { return start_of(tensor.bytes()) % byte_size(tensor.dtype()) == 0; }

bool overlap(const Bytes& a, const Bytes& b) {
  return std::max(start_of(a), start_of(b)) < std::min(start_of(a) + a.size(), start_of(b) + b.size());
}

Tensor copy_of(const Tensor& tensor) {
  return {tensor.dtype(), tensor.shape(), Bytes::copy_of(tensor.bytes().view())};
}

void check_output_buffer(const Stage& stage, const Ints& shape, const Tensor& buffer,
                         std::span<const Tensor> inputs, std::span<const Tensor> earlier_outputs) {
  const Port& port = stage.outputs[earlier_outputs.size()];
  if (buffer.dtype() != port.dtype || buffer.shape() != shape) {
    throw InvalidInput("the buffer for output '{}' is {}{}, but the result is {}{}", port.name,
                       name(buffer.dtype()), to_string(buffer.shape()), name(port.dtype), to_string(shape));
  }
  if (!is_aligned(buffer)) {
    throw InvalidInput("the buffer for output '{}' is not aligned to its element size", port.name);
  }
  refuse_overlap(port, buffer, inputs, stage.inputs, "input");
  refuse_overlap(port, buffer, earlier_outputs, stage.outputs, "output");
}

}  // namespace onefold::runtime
