// Puts other sizes in the place of symbols, as inlining a function for the sizes of its arguments must.
#pragma once

#include "graph/function.h"

namespace onefold::graph {

// The node on other inputs, with the sizes replaced in its attributes and in its functions. Throws
// Unsupported where that could change the meaning: in an index map, or under a function that binds one of the
// new symbols.
Value with_sizes(const Value& node, Values inputs, const sym::Bindings& sizes);

// The function with the symbols that fresh_size() gave it numbered in the order in which it binds them, so
// that two builds of one program agree. Null if there are none, or if an index map has them.
FunctionPtr with_numbered_sizes(const Function& function);

// The branch, loop or closure without those captured inputs for which `drop` holds. `drop` is also told
// whether the input is used. One that is used moves inside the function, so it must have no inputs of its
// own. Any other node stays as it is.
Value without_captures(const Value& node, const std::function<bool(const Value& input, bool is_used)>& drop);

}  // namespace onefold::graph
