// A node of a custom domain is the user's operator named "DOMAIN.TYPE": see ops/registry.h.
#pragma once

#include <string_view>

#include "onnx/node.h"

namespace onefold::onnx {

// Null if there is none.
const graph::Op* find_custom(std::string_view domain, std::string_view type);

// Passes on the inputs, and the attributes that the operator declares. A tuple gives several outputs.
Values convert_custom(Node& node);

}  // namespace onefold::onnx
