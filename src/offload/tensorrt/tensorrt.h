// NVIDIA's TensorRT. A region's code is a standard ONNX model, with the inputs input_0, input_1 ... and the
// outputs output_0, output_1 ... The runtime is python/onefold/offload/_tensorrt.py.
#pragma once

#include "offload/backend.h"

namespace onefold::offload::tensorrt {

Backend backend();
graph::ExternalCode generate(const graph::FunctionPtr& region);

}  // namespace onefold::offload::tensorrt
