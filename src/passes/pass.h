// The pass manager. A pass maps a module to a new module and never changes its argument.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "graph/function.h"
#include "target/target.h"

namespace onefold::passes {

struct Context;

struct Pass {
  std::string name;
  int level = 0;  // Runs from this optimisation level on. A pass of level 0 cannot be disabled.
  std::function<graph::Module(const graph::Module&, const Context&)> run;
  std::map<std::string, int64_t>
      config;  // The keys that it reads, in full ("FuseOps.max_depth"), and their defaults.
};

struct Context {
  int opt_level = 3;
  target::Target target;
  std::map<std::string, int64_t> config;
  std::vector<std::string> disabled;
  // Called after each pass that ran.
  std::vector<std::function<void(const Pass&, const graph::Module&)>> instruments;
};

// A pass that rewrites each of the module's functions by itself.
using FunctionRewrite = std::function<graph::FunctionPtr(const graph::FunctionPtr&, const Context&)>;
Pass function_pass(std::string name, int level, FunctionRewrite rewrite);

// Throws InvalidInput, with the nearest name, if there is none.
const Pass& find_pass(const std::vector<Pass>& passes, const std::string& name);

// Fills in the defaults of config keys. Throws InvalidInput, with the nearest name, if the context has an
// unknown key, or disables a pass that is unknown or required.
graph::Module run_pipeline(const std::vector<Pass>& pipeline, graph::Module module, Context context);

}  // namespace onefold::passes
