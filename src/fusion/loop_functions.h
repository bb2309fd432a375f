// Turns a module's operators and groups into loop functions, which have names of their own within it. A back
// end's functions, and composites that are not fused yet, are left alone.
#pragma once

#include <map>
#include <string>

#include "graph/function.h"

namespace onefold::fusion {

// Each operator that has loops, within groups too, becomes a call of a loop function named after it.
graph::Module legalize_ops(const graph::Module& module);
// Each group becomes a call of one loop function: "fused_add_exp". A group that calls tuned functions is
// dissolved instead, so that they stay as they are.
graph::Module fuse_tir(const graph::Module& module);
// After fuse_tir(), asks for 32-bit indices in the loop functions whose tensors provably fit. With `force`,
// in all of them; then it throws InvalidModel if a tensor provably does not.
graph::Module narrow_indices(const graph::Module& module, bool force);

// By name. Throws InvalidModel if two that differ have the same.
std::map<std::string, graph::FunctionPtr> loop_functions(const graph::Module& module);
// Each call of the loop function with this one's name now calls this one.
graph::Module with_loop_function(const graph::Module& module, const graph::FunctionPtr& function);

// The form that lowering takes: each call of a loop function is a call of a group in the caller's sizes.
graph::Module bind_loop_calls(const graph::Module& module);

// Puts its operators in the place of each call of a loop function that is neither tuned nor fused yet.
graph::FunctionPtr open_loop_calls(const graph::FunctionPtr& function);

}  // namespace onefold::fusion
