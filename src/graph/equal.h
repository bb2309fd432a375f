// Structural equality and hashing. Neither sees origins or the names of parameters.
#pragma once

#include <cstddef>

#include "graph/function.h"

namespace onefold::graph {

// Floats and tensors compare by their bits, and functions by their structure.
bool structural_equal(const Attr& a, const Attr& b);
bool structural_equal(const Attrs& a, const Attrs& b);
// The same operators on the same operands. Sharing counts, except that of pure nodes with no inputs.
bool structural_equal(const Function& a, const Function& b);
// The same function names, and equal functions. The names of the outputs do not count.
bool structural_equal(const Module& a, const Module& b);

// Reads only the start of a large tensor.
size_t structural_hash(const Attrs& attrs);
size_t structural_hash(const Function& function);
size_t structural_hash(const Module& module);

}  // namespace onefold::graph
