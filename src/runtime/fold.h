// The .fold format: a Program followed by its weights. A fresh compile and a loaded file are the same bytes.
#pragma once

#include <cstddef>
#include <functional>

#include "base/bytes.h"
#include "runtime/program.h"

namespace onefold::runtime {

// `write_weights` fills all program.weight_bytes bytes at a page-aligned address, so weights are never held
// twice.
Bytes write_fold(const Program& program, const std::function<void(std::byte*)>& write_weights);

}  // namespace onefold::runtime
