// Functions and modules, and the walks over them. No walk recurses along a chain of nodes.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "graph/node.h"

namespace onefold::graph {

struct Function {
  Values params;
  Values nodes;  // All that the result needs but the parameters, each after its inputs.
  Value result;
  std::vector<Check> checks;  // They outlive the nodes that asked for them.
  Attrs attrs;
};

// Adds the nodes' own checks to `checks`.
FunctionPtr make_function(Values params, Value result, Attrs attrs = {}, std::vector<Check> checks = {});

struct Module {
  std::map<std::string, FunctionPtr> functions;
  // The model's outputs are the fields of the tuple that "main" returns, or else its one result.
  std::vector<std::string> output_names;

  const FunctionPtr& main() const { return functions.at("main"); }
};

// What `roots` need, each after its inputs, leaving out `boundary` and all behind it.
Values post_order(const Values& roots, const Values& boundary = {});

// Rebuilds a function node by node. `replace` sees the old node, and the same node on the new inputs, and
// returns the value that takes its place, which must keep its type. New nodes get the old node's origin
// unless `replace` opens an OriginScope. Callees are left alone.
using Replace = std::function<Value(const Value& old, const Value& current)>;
FunctionPtr transform(const FunctionPtr& function, const Replace& replace);

// The same, for what lies between `boundary` and `root`.
Value transform(const Value& root, const Values& boundary, const Replace& replace);

// The function's result, computed from `arguments`.
Value inline_call(const Function& function, const Values& arguments);

// Expands named operators, calls and projections of tuples, between `boundary` and `root`, until only
// primitives are left. A node for which `keep` holds stays whole.
Value expand_fully(const Value& root, const Values& boundary,
                   const std::function<bool(const Value&)>& keep = {});

}  // namespace onefold::graph
