// A generated kernel, and the problem that a generator is given.
#pragma once

#include <string>

#include "graph/node.h"
#include "loop/function.h"
#include "target/target.h"

namespace onefold::kernels {

using loop::operator&
    ;  // NOLINT(misc-unused-using-decls): lookup cannot find it from a Guard, which is a vector

// Compute `root`, a graph of primitives, from values that lie in memory.
struct Problem {
  graph::Value root;
  graph::Values stored;  // In memory already, as constants also are.
  const target::Target& target;

  // What has to be computed, each after its inputs.
  graph::Values nodes() const;
  bool is_stored(const graph::Value& node) const;
  // Whether the value can be computed at compile time.
  bool is_constant(const graph::Value& node) const;
};

struct Kernel {
  loop::Function function;
  // What each argument holds: the root, a stored value, or a graph over constants that is to be folded.
  graph::Values buffers;
  std::string schedule;
  sym::Expr flops;
};

// The value itself, or the tensors of a tuple, however deep they lie.
graph::Values tensors_in(const graph::Value& value);
// Whether the node is a view that only reshapes.
bool keeps_memory_order(const graph::Value& node);

}  // namespace onefold::kernels
