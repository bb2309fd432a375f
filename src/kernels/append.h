// State that grows in place, as a KV cache does: each run writes only what it adds.
//
// The growing axis is cut into blocks, and the blocks are outermost. So no stride depends on the length, and
// more room is only ever needed at the end. A tensor [outer..., position, inner...] lies as
//
//   [position / kBlockLength, outer..., position % kBlockLength, inner...]
//
// or, if it holds the keys of an attention, whose vectors run along the positions, as
//
//   [position / kBlockLength, outer..., inner..., position % kBlockLength].
#pragma once

#include <optional>

#include "graph/function.h"
#include "kernels/kernel.h"

namespace onefold::kernels {

inline constexpr int64_t kBlockLength = 64;

// Such a node stands for the memory. All of its last block may be read.
extern const graph::Op kBlocks;

struct Growth {
  graph::Value blocks;
  graph::Value contents;  // The tensor, as a view of the blocks.
  int64_t axis = 0;
};

// Whether `joined` is `past` and then something that does not depend on it, which added_by gives.
bool appends_to(const graph::Value& joined, const graph::Value& past);
graph::Value added_by(const graph::Value& joined);

Growth plan_growth(const graph::Node& joined, bool holds_keys);

// Writes the problem's root at the end of the contents. Nothing if the root had better be stored first.
std::optional<Kernel> append_kernel(const Problem& problem, const Growth& growth);

// Whether `user`, a fused group, takes `value` as the keys of an attention.
bool takes_as_keys(const graph::Node& user, const graph::Value& value);

}  // namespace onefold::kernels
