// The arithmetic that turns reals into bytes, as the importer spells it.
#pragma once

#include <optional>

#include "passes/matching.h"

namespace onefold::passes {

// cast(round(x / scale) + zero_point), to 8 bits, with one constant scale and zero point.
struct Rounding {
  Value x;
  Value whole;  // The result of the round.
  double scale = 1;
  double zero_point = 0;
};
std::optional<Rounding> as_rounding(const Value& node);
Value with_zero_point(const Value& whole, double zero_point, DType dtype);

// Moves a rounding's division into the scales of the integers that x is computed from.
Rules requantization_rules();

}  // namespace onefold::passes
