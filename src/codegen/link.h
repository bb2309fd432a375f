// Turns an object file into one position-independent run of bytes.
#pragma once

#include <string_view>

#include "codegen/codegen.h"

namespace onefold::codegen {

// The object may have no undefined symbol and no writable data.
MachineCode link(std::string_view object, const char* entry_name);

}  // namespace onefold::codegen
