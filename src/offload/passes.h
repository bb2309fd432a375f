// The passes that hand parts of a graph to back ends. passes/regions.h says what a region is.
#pragma once

#include <string>
#include <vector>

#include "offload/backend.h"

namespace onefold::offload {

// Merges neighbouring composites of one back end into regions. With a name, only those of that back end.
passes::Pass merge_composite_functions(const std::string& backend = "");

// Puts region_begin before, and region_end after, each node of these operators. With no list, it asks the
// back end which nodes it takes.
passes::Pass annotate_target(const std::string& backend = "", const std::vector<std::string>& operators = {});
// Makes regions of what lies between those annotations, and removes them.
passes::Pass partition_graph();

// Has each region's back end make code for it, and leaves external calls. Values that lie on a device become
// regions of the back end of that name first.
passes::Pass run_codegen();

// The passes that make a back end's regions from its table, or else from its operators.
std::vector<passes::Pass> partition(const Backend& backend);

// For each back end that the config key names, in order: its pipeline, and RunCodegen.
inline constexpr const char* kOffloadPass = "Offload";
inline constexpr const char* kBackendsKey = "Offload.backends";
passes::Pass offload();

// A pass that runs these steps in order, at any level.
passes::Pass in_order(std::string name, std::vector<passes::Pass> steps);

// The names in "a,b".
std::vector<std::string> names_in(const std::string& list);
std::string joined(const std::vector<std::string>& names);

}  // namespace onefold::offload
