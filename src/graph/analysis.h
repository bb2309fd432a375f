// Questions about a graph: what it needs from outside, and who uses what.
#pragma once

#include <set>
#include <unordered_map>

#include "graph/function.h"

namespace onefold::graph {

// The parameters that a value depends on, in the order of their first use.
Values free_variables(const Value& value);
// Those that are not the function's own. A well-formed function has none.
Values free_variables(const Function& function);

// The users of each parameter and node, in order, once for each input. Being the result is no use.
std::unordered_map<const Node*, Values> users(const Function& function);

// Visits the nodes of a function and of all functions in it.
void for_each_node(const Function& function, const std::function<void(const Value&)>& visit);
// The names of the module's functions that `entries` can reach, with themselves.
std::set<std::string> reachable_functions(const Module& module, std::vector<std::string> entries);
// Those from which calls can go on for ever: they are part of a cycle, or reach one.
std::set<std::string> recursive_functions(const Module& module);

}  // namespace onefold::graph
