// Attention as one kernel. The scores of a few queries at a time live in cache, and are never stored.
#pragma once

#include <optional>

#include "kernels/kernel.h"

namespace onefold::kernels {

// Whether the node is an attention that attention_kernel takes. Any other goes through its expansion.
bool has_attention_kernel(const graph::Node& node);

// `attention` is the problem's only anchor. Nothing if what follows it is no epilogue.
std::optional<Kernel> attention_kernel(const Problem& problem, const graph::Value& attention);

}  // namespace onefold::kernels
