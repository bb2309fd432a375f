// Any OpenCL device: kernels generated from our loop IR, with a region's tensors staying on the device.
// It is the device "opencl" of on_device, and it runs the regions of clml.
#pragma once

#include "offload/backend.h"

namespace onefold::offload::opencl {

// Its table takes each operator that has loops.
Backend backend();

// The code is a Recipe. Each composite is one kernel, or one for each reduction in it.
graph::ExternalCode generate(const graph::FunctionPtr& region);

// These look at the device that regions run on: the first GPU, or else the first device of any kind.
std::string missing_device();
runtime::Runner load(const runtime::StoredRegion& region);
// Empty if there is no device.
std::string device_name();
// The major version of an extension; 0 if the device lacks it or cannot tell, or if there is no device.
int64_t extension_version(const std::string& name);

}  // namespace onefold::offload::opencl
