// Importing a model with other inputs and outputs than those that its file declares.
#pragma once

#include <string>
#include <vector>

#include "onnx/import.h"
#include "onnx/order.h"

namespace onefold::onnx {

struct PortChoice {
  std::vector<std::string> outputs;       // Any values of the main graph. Empty for the declared outputs.
  std::vector<std::string> initializers;  // These become inputs, after the others.
};

// As in import.h. Nodes that the chosen outputs do not need are left unread, so they may be unsupported.
graph::Module import_model(const Source& source, const Pins& pins, const PortChoice& choice);
std::vector<Problem> check_model(const Source& source, const Pins& pins, const PortChoice& choice);

// Rewrites the graph's declarations, which then point into `choice`. Throws InvalidInput for a wrong name.
void choose_ports(proto::Graph& graph, const PortChoice& choice);

// Those of `nodes`, which are in dependency order, that `outputs` depend on.
std::vector<NamedNode> needed_nodes(std::vector<NamedNode> nodes,
                                    const std::vector<proto::ValueInfo>& outputs);

}  // namespace onefold::onnx
