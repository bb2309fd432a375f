#include "driver/pipeline.h"

#include "base/error.h"
#include "driver/compile.h"
#include "offload/clml/clml.h"
#include "offload/devices.h"
#include "offload/passes.h"
#include "passes/standard.h"

namespace onefold::driver {
namespace {

passes::Pass described(passes::Pass pass, const char* summary) {
  pass.summary = summary;
  return pass;
}

}  // namespace

const std::vector<passes::Pass>& all_passes() {
  // docs/passes.md shows this list.
  static const std::vector<passes::Pass> list = {
      described(passes::infer_type(), "Checks each type, each declared function and each variable"),
      described(passes::normalize(),
                "Inlines plain calls, takes fields from known tuples, and lists effects once"),
      described(
          passes::partial_evaluate(),
          "Inlines known calls and closures, picks known branches, and sees through tuples and references"),
      described(passes::dead_code_elimination(), "Drops unused values and functions, and keeps effects"),
      described(passes::bind_params(), "Turns named inputs into constants"),
      described(passes::expand_user_ops(), "Replaces each operator that a user defined by its expansion"),
      described(passes::fold_constant(),
                "Computes what depends on constants alone, but for large broadcasts and products"),
      described(passes::eliminate_common_subexpr(), "Merges equal pure nodes"),
      described(passes::simplify_inference(),
                "Removes dropout, and turns batch norm into a scale and a shift"),
      described(passes::simplify_expr(),
                "Simplifies algebra, and chains of reshapes, transposes, casts and pads"),
      described(passes::raise_operators(),
                "Recovers layer norm, GELU and attention from their spelled-out forms"),
      described(passes::canonicalize_ops(), "Rewrites special forms, such as bias_add, into general ones"),
      described(passes::canonicalize_cast(), "Gives each user of a shared widening cast its own copy"),
      described(passes::fold_scale_axis(), "BackwardFoldScaleAxis, then ForwardFoldScaleAxis"),
      described(passes::forward_fold_scale_axis(),
                "Moves a scale by channel into the weights of the next convolution or matmul"),
      described(passes::backward_fold_scale_axis(),
                "Moves a scale by channel into the weights of the previous convolution or matmul"),
      described(passes::fold_batchnorm_to_conv2d(), "Folds a batch norm into the convolution before it"),
      described(passes::combine_parallel_conv2d(),
                "Merges convolutions of the same data into one, and a split"),
      described(passes::combine_parallel_matmul(),
                "Merges matmuls of the same first factor into one, and a split"),
      described(passes::convert_layout(), "Gives convolutions and pools the layouts that the caller names"),
      described(passes::alter_op_layout(), "Gives convolutions and pools the layout that the target prefers"),
      described(passes::select_winograd(),
                "Marks the convolutions that Winograd's method would finish sooner"),
      described(passes::fast_math_transform(),
                "Replaces exp, erf, tanh, sigmoid, gelu and softmax by cheaper forms"),
      described(passes::quantize_weights(),
                "Compresses the constant weights of matmuls and embedding tables"),
      described(passes::use_integer_products(),
                "Turns convolutions and matmuls of dequantized bytes into integer ones"),
      described(passes::fuse_dequantize_take(), "Makes a take decode only the rows that it reads"),
      described(passes::fuse_dequantize_matmul(), "Makes a matmul decode its weights as it reads them"),
      described(passes::fuse_ops_by_pattern(),
                "Makes each match of a registered pattern a composite function"),
      described(offload::merge_composite_functions(),
                "Merges neighbouring composites of one back end into regions"),
      described(offload::annotate_target(), "Marks the nodes that a back end is to have, by their operators"),
      described(offload::partition_graph(), "Makes regions of the marked nodes"),
      described(offload::rewrite_annotated_ops(),
                "Gives each value a device, with explicit copies at the borders"),
      described(offload::run_codegen(), "Hands each region to its back end, and leaves an external call"),
      described(offload::offload(), "Runs the pipeline of each back end that was asked for"),
      described(offload::clml::append_reshape_to_bn(),
                "Follows each batch norm with a reshape to its input's shape"),
      described(offload::clml::offload(),
                "Hands convolutions, pools and their neighbours to the back end clml"),
      described(offload::clml::offload_for_llm(),
                "For an Adreno with SDK 5, hands each quantized matmul to clml"),
      described(passes::fuse_ops(), "Groups operators into primitive functions, one for each kernel"),
      described(passes::defuse_ops(), "Puts the operators of each primitive function back in its place"),
      described(passes::legalize_ops(), "Makes each operator a call of a loop function"),
      described(passes::fuse_tir(), "Makes each fused group one loop function"),
      described(passes::narrow_index_to_int32(),
                "Gives 32-bit indices to the loop functions whose tensors provably fit"),
      described(passes::force_narrow_index_to_int32(),
                "Gives 32-bit indices to all loop functions, behind an entry check"),
      described(passes::plan_memory(), "Marks each value with its storage and its device"),
  };
  return list;
}

const passes::Pass& find_pass(const std::string& name) { return passes::find_pass(all_passes(), name); }

std::vector<passes::Pass> default_pipeline() {
  return {
      find_pass("ExpandUserOps"),
      find_pass("Normalize"),
      find_pass("CanonicalizeOps"),
      // Before any folding, so that a transposed weight becomes a flag of its matmul and not a copy.
      find_pass("SimplifyExpr"),
      find_pass("QuantizeWeights"),
      find_pass("FoldConstant"),
      find_pass("PartialEvaluate"),
      find_pass("DeadCodeElimination"),
      find_pass("EliminateCommonSubexpr"),
      find_pass("SimplifyExpr"),
      find_pass("RaiseOperators"),
      // Regions and placements that the model has already, and then what the back ends take of the rest.
      find_pass("RewriteAnnotatedOps"),
      find_pass("RunCodegen"),
      find_pass("Offload"),
      find_pass("FoldBatchnormToConv2D"),
      find_pass("SimplifyInference"),
      find_pass("AlterOpLayout"),
      find_pass("SimplifyExpr"),
      find_pass("FoldConstant"),
      find_pass("EliminateCommonSubexpr"),
      find_pass("SelectWinograd"),
      find_pass("FastMathTransform"),
      // After the last EliminateCommonSubexpr, which would merge their copies again.
      find_pass("UseIntegerProducts"),
      find_pass("FuseDequantizeTake"),
      find_pass("FuseDequantizeMatmul"),
      find_pass("FuseOps"),
  };
}

passes::Context pass_context(const Options& options) {
  std::vector<std::string> required;
  if (options.fast_math) required.emplace_back("FastMathTransform");
  std::map<std::string, passes::Setting> config(options.config.begin(), options.config.end());
  if (!options.quantize.empty()) {
    if (options.quantize != "int4" && options.quantize != "int8")
      throw InvalidInput("quantize must be int4 or int8, not '{}'", options.quantize);
    required.emplace_back("QuantizeWeights");
    config.emplace("QuantizeWeights.bits", int64_t{options.quantize == "int4" ? 4 : 8});
  }
  for (const std::string& name : options.offload) offload::find_backend(name);
  if (!options.offload.empty()) {
    config[offload::kBackendsKey] = offload::joined(options.offload);
    required.emplace_back(offload::kOffloadPass);
  }
  return {.opt_level = options.opt_level,
          .target = target_of(options),
          .config = std::move(config),
          .disabled = options.disabled_passes,
          .required = std::move(required)};
}

graph::Module run_passes(const std::vector<passes::Pass>& pipeline, const graph::Module& module,
                         const passes::Context& context) {
  return passes::run_pipeline(pipeline, module, context, all_passes());
}

}  // namespace onefold::driver
