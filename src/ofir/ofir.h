// Modules to and from .ofir text and files. docs/ir.md describes the form; graph/print.h writes the text.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "graph/function.h"
#include "graph/pins.h"

namespace onefold::ofir {

// `path` is for messages, and to find a file of weights, which is mapped. Throws InvalidModel with the line
// and the column, or Unsupported for a newer version and past the limits.
graph::Module parse(std::string_view text, const std::string& path = "");
graph::Module load(const std::string& path);

// Large tensors go to PATH.weights, whose path this gives if there are any. Each file is written whole or not
// at all, and a text never accepts the weights of another. Throws InvalidInput.
std::optional<std::string> save(const graph::Module& module, const std::string& path);
// The same, but the weights' file is named after their content, so that many texts in a folder can share it.
void save_sharing_weights(const graph::Module& module, const std::string& path);

// Whether the bytes start as a text of ours does.
bool is_text(std::string_view bytes);
// The file of weights that parse would open, if any.
std::optional<std::string> weights_path(std::string_view text, const std::string& path);

// The module with constants for some symbolic sizes of its inputs. Throws InvalidInput for a pin that does
// not fit.
graph::Module pin(const graph::Module& module, const graph::Pins& pins);
// The same with any sizes, symbolic ones included, for the symbols of "main".
graph::Module replace_sizes(const graph::Module& module, const sym::Bindings& sizes);

}  // namespace onefold::ofir
