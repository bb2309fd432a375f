// From a graph to a standard ONNX file.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "graph/function.h"

namespace onefold::onnx {

inline constexpr int64_t kExportOpset = 22;

// Writes "main", with its callees inlined. Weights go to PATH.data, whose path this gives, if they are too
// large for one file or if `external_data` asks. Entry checks and schedules are dropped. Throws Unsupported,
// naming the node, for what ONNX cannot say, and InvalidInput if a file cannot be written.
std::optional<std::string> export_model(const graph::Module& module, const std::string& path,
                                        bool external_data = false);

}  // namespace onefold::onnx
