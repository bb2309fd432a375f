// Timing a model beside other engines. They are Python packages, so the Python package does it.
#pragma once

#include <span>

#include "arguments.h"
#include "json.h"
#include "runtime/model.h"

namespace onefold::cli {

// What `python -m onefold._race` prints, or nothing if it failed, in which case it has said why.
std::optional<Json> race(const Arguments& arguments, const runtime::Model& model,
                         std::span<const Tensor> inputs);

}  // namespace onefold::cli
