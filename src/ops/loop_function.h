// Loop functions, and the operator that calls them.
//
// A loop function is a closed graph function, which says what it computes, and attributes that say how. So
// its type, its reference result and its text need no rules of their own. kernels/schedule shows it as loops.
#pragma once

#include <cstdint>
#include <limits>
#include <string>

#include "graph/function.h"

namespace onefold::ops {

// The attributes of a loop function. It also has the flag "primitive".
inline constexpr const char* kLoopNameKey = "name";
inline constexpr const char* kSizesKey = "sizes";           // The symbols that it takes as arguments.
inline constexpr const char* kScheduleKey = "schedule";     // Steps by hand; with none, the compiler chooses.
inline constexpr const char* kNarrowKey = "int32_indices";  // A flag.

// A call of a function with 32-bit indices checks that none of its tensor_sizes() is larger.
inline constexpr int64_t kMaxNarrowSize = std::numeric_limits<int32_t>::max();

// The callee's symbols are its own. One that stands alone as a parameter's size takes the argument's size,
// and the others take the values in `sizes`.
extern const graph::Op kCallLoops;  // callee, sizes
graph::Value call_loops(graph::FunctionPtr callee, graph::Values arguments, sym::Exprs sizes = {});
// Null if the node is no such call.
graph::FunctionPtr loop_callee(const graph::Node& node);

// Calls in the definition are inlined. It takes as sizes the symbols that no parameter gives, in the order of
// their names. Throws InvalidModel if an operator has no loops.
graph::FunctionPtr loop_function(const graph::FunctionPtr& definition, std::string name);
// The sizes that it takes.
sym::Exprs size_parameters(const graph::Function& function);
graph::FunctionPtr with_attribute(const graph::Function& function, std::string_view key, graph::Attr value);
// Whether it has a schedule or an index width, which inlining would lose.
bool is_tuned(const graph::Function& function);

// Whether the operator is arithmetic on tensors: no control flow, annotation or routine of the runtime.
bool has_loops(const graph::Value& node);
// The element counts of the parameters and of the operators' results, each once.
sym::Exprs tensor_sizes(const graph::Function& function);

}  // namespace onefold::ops
