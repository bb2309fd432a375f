// oneDNN on the CPU: convolutions and matmuls with their post-operations, pooling, softmax and
// normalisations.
#pragma once

#include "offload/backend.h"

namespace onefold::offload::dnnl {

Backend backend();
pattern::Table table();

// The code is a Recipe.
graph::ExternalCode generate(const graph::FunctionPtr& region);

std::string missing_library();
runtime::BackendRuntime backend_runtime();

}  // namespace onefold::offload::dnnl
