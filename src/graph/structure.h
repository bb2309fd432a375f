// The operators that give a graph its structure. They compute nothing.
#pragma once

#include <optional>

#include "graph/node.h"

namespace onefold::graph {

extern const Op kParameter;  // name
extern const Op kConstant;   // value
extern const Op kTuple;
extern const Op kProject;  // index
extern const Op kCall;     // callee; a fused group is a call of a function with the flag "primitive"

Value parameter(std::string name, Type type);
Value constant(Tensor value);
Value tuple(Values fields);
Value project(Value tuple, int64_t index);
Value call(FunctionPtr callee, Values arguments);

// Null if the node is no constant.
const Tensor* constant_value(const Value& node);
// The element of a constant that has exactly one.
std::optional<Number> single_value(const Value& node);

}  // namespace onefold::graph
