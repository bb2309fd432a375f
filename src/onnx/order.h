// Names and orders the nodes of a graph or a function. Files need not list them in dependency order.
#pragma once

#include <string>
#include <vector>

#include "onnx/proto.h"

namespace onefold::onnx {

struct NamedNode {
  const proto::Node* node;
  // Its own name, or else its operator and its place in the file: "Conv_3".
  std::string name;
};

// Each node comes after those that it reads, and otherwise keeps its place. Throws InvalidModel on a cycle.
std::vector<NamedNode> dependency_order(const std::vector<proto::Node>& nodes);

}  // namespace onefold::onnx
