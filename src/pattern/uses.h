// How often each node is used, kept exact while a graph is being rewritten.
#pragma once

#include <cstddef>

#include "graph/function.h"
#include "graph/node_map.h"

namespace onefold::pattern {

class Uses {
 public:
  Uses() = default;
  explicit Uses(const graph::Function& function);

  // Each operand position counts, and so does being the function's result.
  size_t count(const graph::Value& node) const;
  // True if all of `nodes` but `root` would go out of use with `root`: nothing else uses them.
  bool only_feed(const graph::Values& nodes, const graph::Value& root) const;

  // A node that comes into use uses its inputs, and one that goes out of use no longer does.
  void add(const graph::Value& node, size_t uses);
  void remove(const graph::Value& node, size_t uses);

 private:
  graph::NodeMap<size_t> counts_;
};

}  // namespace onefold::pattern
