// Functions and modules, and the walks over them. No walk recurses along a chain of nodes.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "graph/node.h"

namespace onefold::graph {

// Attributes of functions.
inline constexpr std::string_view kPrimitiveKey = "primitive";  // A flag: the function is a fused group.
inline constexpr std::string_view kCompositeKey = "composite";  // The name of the pattern that made it.
inline constexpr std::string_view kBackendKey = "backend";      // The back end that owns it.
inline constexpr std::string_view kSymbolKey = "symbol";        // Its name outside the module.
// Why a group did not join its users. A note for people, which structural equality does not see.
inline constexpr std::string_view kBoundaryKey = "boundary";

// A function is closed: it reads no value but its parameters, even if it lies inside another function.
struct Function {
  Values params;
  Values nodes;  // All that the result needs but the parameters, each after its inputs. Effects are in order.
  Value result;
  std::vector<Check> checks;  // They outlive the nodes that asked for them.
  Attrs attrs;
  int nesting = 0;  // How deep functions lie inside it.
};

// Adds the nodes' own checks to `checks`, and puts a result with effects in the form of graph/effects.h.
// Throws Unsupported if functions are nested so deeply that a walk could run out of stack.
FunctionPtr make_function(Values params, Value result, Attrs attrs = {}, std::vector<Check> checks = {});

struct Module {
  std::map<std::string, FunctionPtr> functions;
  // The model's outputs are the fields of the tuple that "main" returns, or else its one result.
  std::vector<std::string> output_names;

  // These throw InvalidModel if there is no such function.
  const FunctionPtr& main() const { return find("main"); }
  const Function& function(const std::string& name) const { return *find(name); }

 private:
  const FunctionPtr& find(const std::string& name) const;
};

// Throws Unsupported unless the function can be run from outside: it takes tensors, and gives one or a tuple
// of them.
void require_tensor_interface(const Function& function);

// What `roots` need, each after its inputs, leaving out `boundary` and all behind it.
Values post_order(const Values& roots, const Values& boundary = {});

// Rebuilds a function node by node. `replace` sees the old node, and the same node on the new inputs, and
// returns the value that takes its place, which must keep its type. New nodes get the old node's origin
// unless `replace` opens an OriginScope. Callees are left alone.
using Replace = std::function<Value(const Value& old, const Value& current)>;
FunctionPtr transform(const FunctionPtr& function, const Replace& replace);

// The same, for what lies between `boundary` and `root`.
Value transform(const Value& root, const Values& boundary, const Replace& replace);

// Applies `rewrite` to the branches, loop bodies and closures in a function, innermost first, and then to the
// function itself. Callees are left alone. `rewrite` keeps a function's type.
using RewriteFunction = std::function<FunctionPtr(const FunctionPtr&)>;
FunctionPtr rewrite_functions(const FunctionPtr& function, const RewriteFunction& rewrite);
// The node with `rewrite` applied to each function among its attributes; the node itself if none changes.
Value with_functions(const Value& node, const RewriteFunction& rewrite);
// The functions among a node's attributes.
std::vector<FunctionPtr> functions_in(const Node& node);

// The function's result, computed from `arguments`.
Value inline_call(const Function& function, const Values& arguments);

// Expands named operators, calls and projections of tuples, between `boundary` and `root`, until only
// primitives are left. A node for which `keep` holds stays whole.
Value expand_fully(const Value& root, const Values& boundary,
                   const std::function<bool(const Value&)>& keep = {});

}  // namespace onefold::graph
