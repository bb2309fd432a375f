// The rules that a Program must obey, so that the rest of the runtime may index without checking.
#pragma once

#include "runtime/program.h"

namespace onefold::runtime {

// Throws InvalidModel if an id, a position or an offset is out of range.
void validate(const Program& program);

}  // namespace onefold::runtime
