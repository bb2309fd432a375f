// Branches, loops, function values and calls of them. The functions in these nodes are closed: what they use
// of their surroundings are inputs of the node. graph/trace.h finds those inputs for whoever builds a graph.
#pragma once

#include "graph/function.h"

namespace onefold::graph {

// name, type. The module's function of that name, which need not be defined yet.
extern const Op kGlobal;
// function. A function value. The inputs are the arguments of the function's last parameters.
extern const Op kClosure;
// (function value, arguments...)
extern const Op kApply;
// then, else. (condition, arguments...) calls one of the two. A condition is a scalar of type bool.
extern const Op kIf;
// body. (condition, carried..., fixed...). While the condition holds, body(carried..., fixed...) gives the
// tuple of the next condition and the next carried values. The result is the tuple of the last carried
// values.
extern const Op kLoop;

// Whether the node is a branch, a loop or a closure.
bool has_bodies(const Node& node);

Value global(std::string name, Type function_type);
Value closure(FunctionPtr function, Values captures = {});
Value call_value(Value function, Values arguments);
Value branch(Value condition, FunctionPtr then_function, FunctionPtr else_function, Values arguments);
Value repeat(Value condition, FunctionPtr body, Values carried_then_fixed);

}  // namespace onefold::graph
