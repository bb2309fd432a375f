// Values that a caller gives to a model's symbolic sizes.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/tensor.h"
#include "graph/type.h"

namespace onefold::graph {

struct Pins {
  std::map<std::string, int64_t> dims;
  std::map<std::string, Ints> shapes;
};

// Pins the shapes of the inputs with these names, and gives the value of each pinned symbol. An absent shape
// is one of unknown rank. Throws InvalidInput for a pin that does not fit.
sym::Bindings apply_pins(const Pins& pins, const std::vector<std::string_view>& names,
                         std::vector<std::optional<Shape>>& shapes);

}  // namespace onefold::graph
