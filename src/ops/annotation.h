// Operators that give their input back, and say something to a pass.
#pragma once

#include "graph/node.h"

namespace onefold::ops {

// What computes x and what uses the result never share a fused group. Fusion removes it.
extern const graph::Op kStopFusion;
graph::Value stop_fusion(graph::Value x);

// x is to lie on this device.
extern const graph::Op kOnDevice;  // device
graph::Value on_device(graph::Value x, std::string device);

// x, which lies on one device, on another.
extern const graph::Op kDeviceCopy;  // source, device
graph::Value device_copy(graph::Value x, std::string source, std::string device);

// What lies between the begins on its inputs and the ends on its results belongs to this back end.
extern const graph::Op kRegionBegin;  // backend
extern const graph::Op kRegionEnd;    // backend
graph::Value region_begin(graph::Value x, std::string backend);
graph::Value region_end(graph::Value x, std::string backend);

// Where PlanMemory puts x, or each tensor in it.
extern const graph::Op kInStorage;  // storage, device
graph::Value in_storage(graph::Value x, Ints storage, std::string device);

// Fusion treats one that no pass has consumed as it does stop_fusion.
bool is_annotation(const graph::Node& node);

}  // namespace onefold::ops
