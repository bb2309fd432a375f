// Device placement. A device is "cpu", or has the name of the back end that runs what lies on it.
#pragma once

#include <string>

#include "passes/pass.h"

namespace onefold::offload {

// Gives each computed value a device: that of its on_device, or else the fallback. Each that is not on the
// CPU gets an on_device, and each use on another device a device_copy. Parameters, results and what the host
// reads lie on the CPU. A constant lies wherever it is used.
passes::Pass rewrite_annotated_ops(const std::string& fallback = "cpu");

// Makes regions of the values that on_device puts elsewhere than on the CPU. The copies are those regions'
// borders.
graph::Module outline_devices(const graph::Module& module);

}  // namespace onefold::offload
