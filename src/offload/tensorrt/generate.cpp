#include "base/error.h"
#include "base/file.h"
#include "base/process.h"
#include "graph/structure.h"
#include "offload/tensorrt/tensorrt.h"
#include "onnx/export.h"

namespace onefold::offload::tensorrt {

graph::ExternalCode generate(const graph::FunctionPtr& region) {
  graph::Values inputs;
  for (const graph::Value& param : region->params)
    inputs.push_back(graph::parameter(fmt::format("input_{}", inputs.size()), param->type));
  const graph::Module model{
      .functions = {{"main", graph::make_function(inputs, graph::inline_call(*region, inputs))}}};
  const ScratchFolder folder;
  const std::string path = folder.file("region.onnx");
  if (onnx::export_model(model, path))
    throw Unsupported("its weights exceed the 2 GB that one ONNX file can hold");
  return {.code = std::string(map_file(path).view())};
}

}  // namespace onefold::offload::tensorrt
