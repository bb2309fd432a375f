// Reading files by mapping them, and writing them whole or not at all.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/bytes.h"

namespace onefold {

// Throws InvalidInput, with the path and the cause.
Bytes map_file(const std::string& path);

// The same for a file that holds a model or its weights: throws InvalidModel.
Bytes map_model_file(const std::string& path);

// Where a file that a model names is, or should be. Nothing if that lies outside the model's folder.
std::optional<std::string> path_beside(const std::string& model_path, std::string_view name);

// Writes beside `path`, then renames. Throws InvalidInput, with the path and the cause.
void write_file(const std::string& path, std::string_view content);
// The same, for content in pieces.
void write_file(const std::string& path, std::span<const std::string_view> content);

}  // namespace onefold
