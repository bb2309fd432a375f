// The tutorial back end: add, subtract and multiply as C, built by the system's compiler.
#pragma once

#include "offload/backend.h"

namespace onefold::offload::ccompiler {

Backend backend();

// The one function of the generated library. The tensors are the inputs, the constants and then the outputs.
// It returns nonzero if it ran out of memory.
inline constexpr const char* kEntryName = "run";
using Entry = int(void* const* tensors, const int64_t* sizes);

// The code is a shared library.
graph::ExternalCode generate(const graph::FunctionPtr& region);
std::string missing_compiler();
// Null if C has no such type.
const char* c_type(DType dtype);

runtime::Runner load(const runtime::StoredRegion& region);

}  // namespace onefold::offload::ccompiler
