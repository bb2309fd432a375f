// A Program as bytes: its fields in order, little-endian, with a 64-bit length before each string and list.
#pragma once

#include <string>
#include <string_view>

#include "runtime/program.h"

namespace onefold::runtime {

std::string encode(const Program& program);

// Throws InvalidModel. The result still needs validate().
Program decode(std::string_view bytes);

}  // namespace onefold::runtime
