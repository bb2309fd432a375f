#include "graph/node_map.h"

#include <gtest/gtest.h>

#include <map>
#include <random>

#include "graph/node.h"

namespace onefold::graph {
namespace {

TEST(NodeMap, AgreesWithAnOrderedMap) {
  const std::vector<Node> nodes(300);
  NodeMap<int> found;
  std::map<const Node*, int> wanted;
  std::mt19937 random(1);
  for (int step = 0; step < 20'000; ++step) {
    const Node* const node = &nodes[random() % (1 + (step % nodes.size()))];
    ASSERT_EQ(found.contains(node), wanted.contains(node));
    if (random() % 2 == 0) {
      ASSERT_EQ(found[node] += step, wanted[node] += step);
    } else {
      found.erase(node);
      wanted.erase(node);
    }
  }
}

}  // namespace
}  // namespace onefold::graph
