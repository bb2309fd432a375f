// Two neighbours can merge unless a second, longer path joins them. Each region has a level, which never
// falls along an edge, so the search for that path stays between the two levels.
#include "passes/region_merge.h"

#include <algorithm>
#include <numeric>

namespace onefold::passes {
namespace {

class Merger {
 public:
  explicit Merger(std::vector<Vertex> vertices)
      : vertices_(std::move(vertices)), parents_(vertices_.size()), seen_in_(vertices_.size()) {
    std::iota(parents_.begin(), parents_.end(), 0);
    levels_ = parents_;
  }

  std::vector<size_t> run() {
    // A merge can swallow the path that forbade an earlier one.
    for (bool changed = true; changed;) {
      changed = false;
      for (size_t user = 0; user < vertices_.size(); ++user) {
        if (root_of(user) != user || vertices_[user].owner == Vertex::kNobody) continue;
        for (const size_t input : std::vector(inputs_of(user))) changed |= try_merge(root_of(input), user);
      }
    }
    for (size_t vertex = 0; vertex < parents_.size(); ++vertex) parents_[vertex] = root_of(vertex);
    return std::move(parents_);
  }

 private:
  size_t root_of(size_t vertex) {
    while (parents_[vertex] != vertex) vertex = parents_[vertex] = parents_[parents_[vertex]];
    return vertex;
  }

  // The other regions that this one reads, each once.
  const std::vector<size_t>& inputs_of(size_t root) {
    std::vector<size_t>& inputs = vertices_[root].inputs;
    for (size_t& input : inputs) input = root_of(input);
    std::erase(inputs, root);
    std::ranges::sort(inputs);
    inputs.erase(std::unique(inputs.begin(), inputs.end()), inputs.end());
    return inputs;
  }

  bool try_merge(size_t producer, size_t user) {
    if (producer == user || vertices_[producer].owner != vertices_[user].owner) return false;
    std::vector<size_t> between{user};
    ++search_;
    for (size_t i = 0; i < between.size(); ++i) {
      for (const size_t input : inputs_of(between[i])) {
        if (input == producer && i > 0) return false;
        if (input == producer || levels_[input] < levels_[producer] || seen_in_[input] == search_) continue;
        seen_in_[input] = search_;
        between.push_back(input);
      }
    }
    for (const size_t root : between) levels_[root] = levels_[producer];
    std::vector<size_t>& kept = vertices_[user].inputs;
    std::vector<size_t> added = std::move(vertices_[producer].inputs);
    if (added.size() > kept.size()) added.swap(kept);
    kept.insert(kept.end(), added.begin(), added.end());
    parents_[producer] = user;
    return true;
  }

  std::vector<Vertex> vertices_;
  std::vector<size_t> parents_;
  std::vector<size_t> levels_;
  std::vector<size_t> seen_in_;
  size_t search_ = 0;
};

}  // namespace

std::vector<size_t> merge_regions(std::vector<Vertex> vertices) { return Merger(std::move(vertices)).run(); }

}  // namespace onefold::passes
