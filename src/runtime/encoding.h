// A Program as bytes, in the form of base/archive.h.
#pragma once

#include <string>
#include <string_view>

#include "runtime/program.h"

namespace onefold::runtime {

std::string encode(const Program& program);

// Throws InvalidModel. The result still needs validate().
Program decode(std::string_view bytes);

}  // namespace onefold::runtime
