// Grows regions along the edges of a graph, for as long as no cycle comes of it.
#pragma once

#include <cstddef>
#include <vector>

namespace onefold::passes {

struct Vertex {
  static constexpr size_t kNobody = 0;
  size_t owner = kNobody;      // Only vertices with the same owner merge, and nobody's never do.
  std::vector<size_t> inputs;  // Earlier vertices.
};

// For each vertex, one that stands for its region. No two regions that share an edge and an owner could merge
// without a cycle.
std::vector<size_t> merge_regions(std::vector<Vertex> vertices);

}  // namespace onefold::passes
