// Attention over keys and values that lie in the blocks of kernels/append.h, as in a language model. It reads
// them where they are, so it serves one query as well as many.
#pragma once

#include <optional>

#include "kernels/kernel.h"

namespace onefold::kernels {

// Long contexts are split, so that one query still makes many tasks.
struct CachedAttention {
  Kernel split;
  graph::Value parts;  // What `split` writes.
  Kernel merge;        // Writes the problem's root.
};

// `anchor` is the problem's only one. Nothing unless it is such an attention, with an epilogue after it.
std::optional<CachedAttention> cached_attention_kernels(const Problem& problem, const graph::Value& anchor);

}  // namespace onefold::kernels
