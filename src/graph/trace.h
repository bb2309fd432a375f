// Builds functions and control flow from callbacks. The nodes that a callback makes are the function's body,
// and their effects all happen, in the order in which they were made. Older values that it uses are captured.
#pragma once

#include "graph/function.h"

namespace onefold::graph {

using Body = std::function<Value()>;

// A function of the module, which captures nothing.
FunctionPtr define(Values params, const Body& body, Attrs attrs = {});

// A function value.
Value lambda(Values params, const Body& body);

Value if_then_else(Value condition, const Body& then_body, const Body& else_body);

// `step` gives the next condition and then the next carried values. The result is the tuple of the last ones.
// They keep their types, unless `types` gives them others, with unknown_size() for each size that changes.
Value while_loop(Value condition, Values initial, const std::function<Values(const Values&)>& step,
                 std::vector<Type> types = {});

}  // namespace onefold::graph
