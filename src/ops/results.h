// Holds the results of a graph's nodes while it is evaluated, each until its last use.
#pragma once

#include <unordered_map>
#include <vector>

#include "graph/node.h"

namespace onefold::ops {

template <typename T>
class Results {
 public:
  explicit Results(const graph::Values& nodes) {
    for (const graph::Value& node : nodes) {
      for (const graph::Value& input : node->inputs) ++entries_[input.get()].uses;
    }
  }

  void set(const graph::Value& node, T result) { entries_[node.get()].result = std::move(result); }

  std::vector<T> take_inputs(const graph::Node& node) {
    std::vector<T> inputs;
    for (const graph::Value& input : node.inputs) {
      Entry& entry = entries_.at(input.get());
      inputs.push_back(--entry.uses == 0 ? std::move(entry.result) : entry.result);
    }
    return inputs;
  }

 private:
  struct Entry {
    T result;
    int64_t uses = 0;
  };
  std::unordered_map<const graph::Node*, Entry> entries_;
};

}  // namespace onefold::ops
