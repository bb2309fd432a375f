// The pass manager. A pass maps a module to a new module and never changes its argument.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "graph/function.h"
#include "passes/config.h"
#include "target/target.h"

namespace onefold::passes {

inline constexpr int kTopLevel = 3;
// The level of a pass that runs in a sequence only when the context requires it.
inline constexpr int kOnRequest = kTopLevel + 1;

struct Pass;

// Watches each pass that runs, but not the sequences around them. Either hook may be empty.
struct Instrument {
  std::function<void(const Pass&, const graph::Module& argument)> before;
  std::function<void(const Pass&, const graph::Module& result, double seconds)> after;
};

struct Context {
  int opt_level = kTopLevel;
  target::Target target;
  std::map<std::string, Setting> config;
  std::vector<std::string> disabled;
  std::vector<std::string> required;  // These run in a sequence whatever their level.
  std::vector<Instrument> instruments;

  // For a running pass: the value of a key that it declares, whose type is T.
  template <typename T>
  const T& setting(const std::string& key) const {
    return std::get<T>(config.at(key));
  }
};

struct Pass {
  std::string name;
  int level = 0;  // A sequence runs it from this optimisation level on.
  std::function<graph::Module(const graph::Module&, const Context&)> run;
  std::vector<ConfigKey> config;
  std::string summary;
  bool essential = false;   // Nothing compiles without it, so it cannot be disabled.
  std::vector<Pass> steps;  // A sequence has these in place of `run`.

  // Runs it whatever its level, disabled or not, with the context's instruments and with its own keys typed
  // and filled in. An exception comes through as it is, except that an InternalError gains the pass's name.
  graph::Module operator()(const graph::Module& module, Context context = {}) const;
};

// A pass that rewrites each of the module's functions by itself, and each branch, loop body and closure.
using FunctionRewrite = std::function<graph::FunctionPtr(const graph::FunctionPtr&, const Context&)>;
Pass function_pass(std::string name, int level, FunctionRewrite rewrite);

// Runs in order those steps that are not disabled, and are required or within the context's level. Throws
// InvalidInput if sequences are nested more than 64 deep.
Pass sequential(std::vector<Pass> steps, std::string name = "Sequential", int level = 0);

// Looks into sequences too. Throws InvalidInput, with the nearest name, if there is none.
const Pass& find_pass(const std::vector<Pass>& passes, const std::string& name);

// Throws InvalidInput, with the nearest name where one is unknown, unless the level is in range, each config
// key belongs to one of `known` and has a valid value, and each disabled or required pass is among them. A
// pass can be neither disabled and essential, nor disabled and required.
void check_context(const Context& context, const std::vector<Pass>& known);

// Checks the context against both lists, then runs `pipeline` as a sequence.
graph::Module run_pipeline(const std::vector<Pass>& pipeline, const graph::Module& module,
                           const Context& context, std::vector<Pass> also_known = {});

}  // namespace onefold::passes
