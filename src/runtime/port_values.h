// What a model's ports hold where that is more than a tensor. A sequence is a compound of tensors, and an
// optional is a compound of one item or none.
#pragma once

#include "base/object.h"
#include "runtime/program.h"

namespace onefold::runtime {

// Throws Unsupported, naming the port, unless all ports are tensors.
void require_tensor_ports(const Stage& stage);

// The tensors in the value for an input. Throws InvalidInput if it does not have the port's type.
std::vector<Tensor> checked_elements(const Stage& stage, const Port& port, const Object& value);

// With storage of its own.
Object copy_for(const Port& port, const Object& value);

}  // namespace onefold::runtime
