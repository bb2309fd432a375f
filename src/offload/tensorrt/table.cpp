#include <algorithm>

#include "offload/passes.h"
#include "offload/tables.h"
#include "offload/tensorrt/tensorrt.h"
#include "ops/registry.h"
#include "passes/standard.h"

namespace onefold::offload::tensorrt {
namespace {

constexpr size_t kMostAxes = 8;

pattern::Table table() {
  // The first operand has the type of the others, but for a mask.
  const Requirement floats{"float32 or float16", [](const Match& match) {
                             const DType dtype = match.root()->inputs[0]->dtype();
                             return dtype == DType::kF32 || dtype == DType::kF16;
                           }};
  const Requirement ranks =
      each_tensor("at most 8 axes", [](const graph::Type& type) { return type.shape.size() <= kMostAxes; });
  const Requirement undilated = captured("node", "no dilation", [](const Value& pool) {
    return std::ranges::max(pool->attrs.get<Ints>("dilations")) == 1;
  });
  const Requirement fixed_filters = captured("node", "weights of constant sizes", [](const Value& conv) {
    return sym::constants(conv->inputs[1]->shape()).has_value();
  });

  pattern::Table entries;
  const auto add = [&](const Requirement& other, std::initializer_list<const char*> names) {
    for (const char* name : names) {
      entries.push_back({.name = fmt::format("tensorrt.{}", name),
                         .pattern = pattern::call(ops::get_op(name)).as("node"),
                         .requirements = {floats, other}});
    }
  };
  add(ranks, {"relu", "sigmoid", "tanh", "exp", "log", "sqrt", "abs", "negative", "sin", "cos", "atan",
              "ceil", "floor", "erf", "softmax", "clip"});
  add(ranks, {"add", "subtract", "multiply", "divide", "power", "maximum", "minimum"});
  add(ranks, {"transpose", "reshape", "concat", "split", "strided_slice"});
  add(undilated, {"max_pool2d", "avg_pool2d", "max_pool3d", "avg_pool3d"});
  add(ranks, {"sum", "prod", "max", "min", "mean"});
  add(fixed_filters, {"conv1d", "conv2d", "conv3d", "conv2d_transpose", "conv3d_transpose"});
  add(ranks, {"matmul", "layer_norm"});
  // Our own names for what is spelled with the operators above.
  add(ranks, {"bias_add", "gelu", "attention"});
  return entries;
}

}  // namespace

Backend backend() {
  Backend result{
      .name = "tensorrt", .table = table(), .cacheable = true, .generate = generate, .missing_to_run = [] {
        return std::string(
            "it runs through NVIDIA's Python packages; load the model with onefold.load in "
            "Python, after pip install 'onefold[tensorrt]'");
      }};
  result.pipeline = partition(result);
  result.pipeline.insert(result.pipeline.begin(),
                         {passes::fold_constant(), passes::fold_batchnorm_to_conv2d(),
                          passes::simplify_inference(), passes::fold_constant()});
  return result;
}

}  // namespace onefold::offload::tensorrt
