// The operators of Qualcomm's OpenCL ML library for Adreno. Regions run as the kernels of offload/opencl: the
// library's own extension is not called, since its headers are in no public package.
#pragma once

#include "offload/backend.h"

namespace onefold::offload::clml {

Backend backend();
pattern::Table table();
// For language models: a matmul that decodes its weights.
pattern::Table llm_table();

// Follows each batch norm with a reshape to its input's shape.
passes::Pass append_reshape_to_bn();
// OpenCLMLOffLoad and OpenCLMLOffLoadForLLM.
passes::Pass offload();
passes::Pass offload_for_llm();

// Of this machine's device; 2 if it has none.
int64_t sdk_version();

}  // namespace onefold::offload::clml
