// A model that is not yet compiled, whether it is ONNX or our own text.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "driver/options.h"
#include "onnx/import.h"

namespace onefold::driver {

// By its content. A file named .ofir also counts, so that a damaged one is reported as what it is.
bool is_text(const onnx::Source& source);

// The module with the options' sizes pinned. Throws InvalidInput if they choose ports, as only ONNX allows.
graph::Module apply_options(const graph::Module& module, const Options& options);

// With the options' ports chosen and sizes pinned. Throws as onnx::import_model and ofir::parse do.
graph::Module read_module(const onnx::Source& source, const Options& options = {});
// The same, but a module with no function "main" is refused.
graph::Module read_model(const onnx::Source& source, const Options& options = {});

// As ONNX or as text, by the name's ending, which must be .onnx or .ofir. Gives the path of the file of
// weights, if there is one.
std::optional<std::string> write_module(const graph::Module& module, const std::string& path);

// The other files that read_module would open.
std::vector<std::string> files_beside(const onnx::Source& source);

// As onnx::describe_model, but a text is read in full.
onnx::Description describe_source(const onnx::Source& source);

}  // namespace onefold::driver
