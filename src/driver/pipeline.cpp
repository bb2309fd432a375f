#include "driver/pipeline.h"

#include "base/error.h"
#include "fusion/fuse_ops.h"
#include "passes/standard.h"

namespace onefold::driver {
namespace {

// Fusion's time for each node grows with the depth, and so does the stack of a kernel generator.
constexpr int64_t kDeepestGroup = 1024;
constexpr int64_t kContextLevel = -1;

int64_t setting(const passes::Context& context, const std::string& key, int64_t low, int64_t high) {
  const int64_t value = context.config.at(key);
  if (value < low || value > high)
    throw InvalidInput("{} must be from {} to {}, not {}", key, low, high, value);
  return value;
}

graph::FunctionPtr fuse(const graph::FunctionPtr& function, const passes::Context& context) {
  const bool own_level = context.config.at("FuseOps.level") != kContextLevel;
  return fusion::fuse_ops(
      function,
      {.level = own_level ? static_cast<int>(setting(context, "FuseOps.level", 0, 3)) : context.opt_level,
       .max_depth = setting(context, "FuseOps.max_depth", 1, kDeepestGroup),
       .link_params = setting(context, "FuseOps.link_params", 0, 1) != 0});
}

passes::Pass fuse_ops() {
  passes::Pass pass = passes::function_pass("FuseOps", 0, fuse);
  pass.config = {{"FuseOps.level", kContextLevel},
                 {"FuseOps.max_depth", fusion::FuseOptions().max_depth},
                 {"FuseOps.link_params", 0}};
  return pass;
}

}  // namespace

std::vector<passes::Pass> default_pipeline() {
  return {
      // Before any folding, so that a transposed weight becomes a flag of its matmul and not a copy.
      passes::simplify_expr(),
      passes::fold_constant(),
      passes::eliminate_common_subexpr(),
      passes::simplify_expr(),
      passes::raise_operators(),
      passes::fold_batchnorm_to_conv2d(),
      passes::simplify_inference(),
      passes::alter_op_layout(),
      passes::simplify_expr(),
      passes::fold_constant(),
      passes::eliminate_common_subexpr(),
      passes::select_winograd(),
      fuse_ops(),
  };
}

}  // namespace onefold::driver
