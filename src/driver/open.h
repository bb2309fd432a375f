// From a model file of any kind to a compiled model: what the command and the Python package both call.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "driver/options.h"
#include "driver/steering.h"
#include "onnx/import.h"
#include "runtime/fold.h"

namespace onefold::driver {

// Throws InvalidModel, with the path and the cause.
onnx::Source read_source(const std::string& path);

// By its content. A file named .fold also counts, so that a damaged one is reported as what it is.
bool is_compiled(const onnx::Source& source);

// As runtime::read_fold, but errors name the file.
runtime::Fold load_compiled(const onnx::Source& source, bool verify_weights = false);

struct Opened {
  enum class Origin : uint8_t { kCompiled, kCached, kLoaded };
  runtime::Fold fold;
  Origin origin = Origin::kCompiled;
  std::string warning;  // For the user, if the cache could not be written or the precision not be had.
};

// Compiles an ONNX or .ofir model, or loads a compiled one. Options for a model that is already compiled are
// an error.
Opened open_model(const onnx::Source& source, const Options& options, bool use_cache,
                  const Steering& steering = {});

// A module that is built only if the cache lacks its key.
struct Recipe {
  std::function<std::optional<std::string>()> key;
  std::function<graph::Module()> build;
};
Opened open_recipe(const Recipe& recipe, const Options& options, bool use_cache, const Steering& steering);

}  // namespace onefold::driver
