#include "runtime/port_values.h"

#include <algorithm>

#include "base/error.h"
#include "runtime/buffers.h"
#include "runtime/sizes.h"

namespace onefold::runtime {

void require_tensor_ports(const Stage& stage) {
  for (const auto* ports : {&stage.inputs, &stage.outputs}) {
    for (const Port& port : *ports) {
      if (port.is_tensor()) continue;
      throw Unsupported("'{}' is {}, and only tensors can be passed here: run the model from Python",
                        port.name, describe(stage, port));
    }
  }
}

std::vector<Tensor> checked_elements(const Stage& stage, const Port& port, const Object& value) {
  Objects items = as_compound(value).items;
  if (port.is_optional != 0 && port.is_sequence != 0 && !items.empty())
    items = Objects(as_compound(items[0]).items);
  const auto fits = [&](int64_t size, const Dimension& dimension) {
    return constant_size(stage, dimension.size).value_or(size) == size;
  };
  std::vector<Tensor> tensors;
  for (const Object& item : items) {
    const Tensor& tensor = tensors.emplace_back(as_tensor(item));
    if (tensor.dtype() == port.dtype && std::ranges::equal(tensor.shape(), port.shape, fits)) continue;
    throw InvalidInput("input '{}' holds {}{}, but the model wants {}", port.name, name(tensor.dtype()),
                       to_string(tensor.shape()), describe(stage, port));
  }
  return tensors;
}

Object copy_for(const Port& port, const Object& value) {
  if (port.is_tensor()) return copy_of(as_tensor(value));
  const Port inner{.is_sequence = port.is_optional != 0 ? port.is_sequence : uint8_t{0}};
  Objects items;
  for (const Object& item : as_compound(value).items) items.push_back(copy_for(inner, item));
  return make_compound(std::move(items));
}

}  // namespace onefold::runtime
