// Fetches nodes ahead of a walk. A graph that outgrows the cache would otherwise stall it at each node.
#pragma once

#include "graph/node.h"

namespace onefold::graph {

// `current` is an element of `nodes`, which are walked in order.
inline void prefetch_after(const Value& current, const Values& nodes) {
  constexpr ptrdiff_t kAhead = 8;
  constexpr size_t kLine = 64;
  const Value* const at = &current;
  if (nodes.data() + nodes.size() - at <= 2 * kAhead) return;
  // A node's counts of references lie just before it.
  const char* const far = reinterpret_cast<const char*>(at[2 * kAhead].get());
  __builtin_prefetch(far - sizeof(void*));
  for (size_t offset = 0; offset < sizeof(Node); offset += kLine) __builtin_prefetch(far + offset);
  const Node& near = *at[kAhead];
  __builtin_prefetch(near.inputs.data());
  __builtin_prefetch(near.type.shape.data());
  __builtin_prefetch(near.origin.data());
}

}  // namespace onefold::graph
