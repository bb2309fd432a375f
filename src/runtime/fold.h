// The .fold format: a Program followed by its weights. A fresh compile and a loaded file are the same bytes.
#pragma once

#include <cstddef>
#include <functional>

#include "base/bytes.h"
#include "runtime/program.h"

namespace onefold::runtime {

inline constexpr uint32_t kFoldVersion = 1;
inline constexpr int64_t kHugePage = 2 << 20;

// `write_weights` fills all program.weight_bytes bytes at a page-aligned address, so weights are never held
// twice.
Bytes write_fold(const Program& program, const std::function<void(std::byte*)>& write_weights);

struct Fold {
  Program program;
  Bytes file;
  Bytes weights;  // A part of `file`.
};

// Whether the bytes begin as a .fold file does.
bool is_fold(const Bytes& file);

// Checks all but the weights, which it does not touch. Throws InvalidModel, or Unsupported for another
// version.
Fold read_fold(Bytes file);

// Throws InvalidModel if the weights differ from those that were written.
void verify_weights(const Fold& fold);

}  // namespace onefold::runtime
