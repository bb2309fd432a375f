// Kernels with no anchor: each element of the result is computed on its own.
#pragma once

#include "kernels/kernel.h"
#include "loop/builder.h"

namespace onefold::kernels {

Kernel map_kernel(const Problem& problem);

// buffer[offset] = value, for all values of the index variables.
struct Assignment {
  sym::Exprs index;
  loop::Buffer buffer;
  sym::Expr offset;
  loop::Expr value;
};

// Vectorised loops for an assignment within a task, such as packing an operand.
void emit_assignment(loop::Builder& builder, const target::Target& target, const Assignment& assignment);

}  // namespace onefold::kernels
