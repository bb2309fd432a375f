// LegalizeOps, FuseTIR and the two NarrowIndex passes. Their work is done in the layer `fusion`.
#include "fusion/loop_functions.h"

#include "passes/standard.h"

namespace onefold::passes {

using graph::Module;

Pass legalize_ops() {
  return {.name = "LegalizeOps",
          .run = [](const Module& module, const Context&) { return fusion::legalize_ops(module); }};
}

Pass fuse_tir() {
  return {.name = "FuseTIR",
          .run = [](const Module& module, const Context&) { return fusion::fuse_tir(module); }};
}

Pass narrow_index_to_int32() {
  return {.name = "NarrowIndexToInt32", .run = [](const Module& module, const Context&) {
            return fusion::narrow_indices(module, /*force=*/false);
          }};
}

Pass force_narrow_index_to_int32() {
  return {.name = "ForceNarrowIndexToInt32", .run = [](const Module& module, const Context&) {
            return fusion::narrow_indices(module, /*force=*/true);
          }};
}

}  // namespace onefold::passes
