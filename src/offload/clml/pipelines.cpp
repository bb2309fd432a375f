#include <algorithm>
#include <cctype>

#include "offload/clml/clml.h"
#include "offload/opencl/opencl.h"
#include "offload/passes.h"
#include "ops/normalization.h"
#include "ops/shape.h"
#include "passes/standard.h"

namespace onefold::offload::clml {
namespace {

constexpr int64_t kVersionWithoutSdk = 2;
constexpr int64_t kFirstVersionForLlms = 5;

bool suits_llms(const passes::Context& context) {
  std::string device = context.setting<std::string>("clml.device");
  if (device.empty()) device = opencl::device_name();
  std::ranges::transform(device, device.begin(), [](unsigned char letter) { return std::tolower(letter); });
  if (device.find("adreno") == std::string::npos) return false;
  const int64_t stated = context.setting<int64_t>("clml.sdk_version");
  return (stated != 0 ? stated : sdk_version()) >= kFirstVersionForLlms;
}

}  // namespace

int64_t sdk_version() { return std::max(opencl::extension_version("cl_qcom_ml_ops"), kVersionWithoutSdk); }

passes::Pass append_reshape_to_bn() {
  return passes::function_pass(
      "AppendReshapeToBN", 0, [](const graph::FunctionPtr& function, const passes::Context&) {
        return graph::transform(function, [](const graph::Value&, const graph::Value& node) {
          return node->is(ops::kBatchNorm) ? ops::reshape(node, node->inputs[0]->shape()) : node;
        });
      });
}

passes::Pass offload() {
  return in_order("OpenCLMLOffLoad",
                  {passes::convert_layout({{"conv2d", {"NCHW", "OIHW"}}}), passes::normalize(),
                   passes::fold_batchnorm_to_conv2d(), append_reshape_to_bn(), passes::fold_constant(),
                   passes::fuse_ops_by_pattern(table()), merge_composite_functions("clml"), run_codegen()});
}

passes::Pass offload_for_llm() {
  passes::Pass pass =
      in_order("OpenCLMLOffLoadForLLM",
               {passes::normalize(),
                passes::fuse_ops_by_pattern(llm_table(), /*bind_constants=*/true, /*annotate_codegen=*/true),
                run_codegen()});
  pass.run = [steps = pass.run](const graph::Module& module, const passes::Context& context) {
    return suits_llms(context) ? steps(module, context) : module;
  };
  pass.config = {
      {"clml.device", std::string(), "The name of the target's device; by default, this machine's"},
      {"clml.sdk_version", int64_t{0}, "The version of its CLML SDK; 0 for this machine's", 0}};
  return pass;
}

Backend backend() {
  return {.name = "clml",
          .table = table(),
          .pipeline = {offload_for_llm(), offload()},
          .generate = opencl::generate,
          .runtime = {opencl::load},
          .missing_to_run = opencl::missing_device};
}

}  // namespace onefold::offload::clml
