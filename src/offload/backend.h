// Back ends, and the process's list of them: ours, one to a folder, and those that users add. Any thread may
// use the list.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "graph/external.h"
#include "passes/pass.h"
#include "pattern/registry.h"
#include "runtime/regions.h"

namespace onefold::offload {

struct Backend {
  std::string name;

  // What it takes: the matches of a table, or else the nodes of these operators.
  pattern::Table table;
  std::vector<std::string> operators;
  // What --offload runs to make its regions. By default, partition() below.
  std::vector<passes::Pass> pipeline;
  // Whether what it takes and makes depends on nothing but the model and the options.
  bool cacheable = false;

  // From a region (see passes/regions.h) to code. It may hold composites, bare operators, or both.
  std::function<graph::ExternalCode(const graph::FunctionPtr& region)> generate;
  runtime::BackendRuntime runtime;

  // What this machine lacks, in a sentence; empty if nothing. Either function may be empty.
  std::function<std::string()> missing_to_generate;
  std::function<std::string()> missing_to_run;
};
using BackendPtr = std::shared_ptr<const Backend>;

// Ours first. Loads no library.
std::vector<BackendPtr> all_backends();
// Throws InvalidInput, with the names that there are.
BackendPtr find_backend(const std::string& name);
// Empty if the back end can both make code and run it here.
std::string missing(const Backend& backend);

// Takes the place of a user's back end of the same name. Throws InvalidInput if the name is ours, or if the
// definition is malformed.
void register_backend(Backend backend);
void unregister_backend(const std::string& name);
// For one of ours whose runtime is in the Python package.
void supply_runtime(const std::string& name, runtime::BackendRuntime runtime,
                    std::function<std::string()> missing_to_run);

// A runner from a function that returns its results. It throws InvalidInput if they have the wrong types.
using Compute = std::function<std::vector<Tensor>(const std::vector<Tensor>& inputs)>;
runtime::Runner copying_runner(Compute compute);

}  // namespace onefold::offload
