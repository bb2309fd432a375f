// The name under which a compiled model is cached: a hash of all that could change it.
#pragma once

#include <optional>
#include <string>

#include "driver/options.h"
#include "onnx/import.h"

namespace onefold::driver {

// Nothing if some part cannot be known: a file of weights is unreadable, this program has no build id, or the
// model may use an operator or a back end that a user defined.
std::optional<std::string> cache_key(const onnx::Source& source, const Options& options);
// For a model that `identity` tells from all others.
std::optional<std::string> cache_key(std::string_view identity, const Options& options);

}  // namespace onefold::driver
