#include "onnx/port_choice.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "base/error.h"

namespace onefold::onnx {
namespace {

using NameSet = std::unordered_set<std::string_view>;

NameSet distinct(const std::vector<std::string>& names, std::string_view kind) {
  NameSet set;
  for (const std::string& name : names) {
    if (!set.insert(name).second) throw InvalidInput("the {} '{}' is asked for twice", kind, name);
  }
  return set;
}

void choose_outputs(proto::Graph& graph, const std::vector<std::string>& names) {
  NameSet missing = distinct(names, "output");
  for (const proto::ValueInfo& input : graph.inputs) missing.erase(input.name);
  for (const proto::Tensor& tensor : graph.initializers) missing.erase(tensor.name);
  for (const proto::Node& node : graph.nodes) {
    for (const std::string_view output : node.outputs) missing.erase(output);
  }
  graph.outputs.clear();
  for (const std::string& name : names) {
    if (name.empty() || missing.contains(name))
      throw InvalidInput("the output '{}' is asked for, but the main graph has no such value", name);
    graph.outputs.push_back({.name = name});
  }
}

proto::ValueInfo declaration_of(const proto::Tensor& tensor) {
  std::vector<proto::Dimension> shape;
  for (const int64_t size : tensor.dims) {
    if (size < 0) throw InvalidModel("the initializer '{}' has a negative size", tensor.name);
    shape.push_back({.value = size});
  }
  return {tensor.name, "tensor", tensor.data_type, std::move(shape)};
}

void override_initializers(proto::Graph& graph, const std::vector<std::string>& names) {
  const NameSet chosen = distinct(names, "initializer");
  std::unordered_map<std::string_view, proto::ValueInfo> declarations;
  // The file's own declaration comes first, since it may leave sizes free.
  for (const proto::ValueInfo& input : graph.inputs) {
    if (chosen.contains(input.name) && input.shape) declarations.emplace(input.name, input);
  }
  NameSet found;
  for (const proto::Tensor& tensor : graph.initializers) {
    if (!chosen.contains(tensor.name)) continue;
    found.insert(tensor.name);
    declarations.emplace(tensor.name, declaration_of(tensor));
  }
  const auto is_chosen = [&](const auto& value) { return chosen.contains(value.name); };
  std::erase_if(graph.inputs, is_chosen);
  std::erase_if(graph.initializers, is_chosen);
  for (const std::string& name : names) {
    if (!found.contains(name)) throw InvalidInput("the main graph has no initializer '{}' to override", name);
    graph.inputs.push_back(declarations.at(name));
  }
}

}  // namespace

void choose_ports(proto::Graph& graph, const PortChoice& choice) {
  if (!choice.outputs.empty()) choose_outputs(graph, choice.outputs);
  if (!choice.initializers.empty()) override_initializers(graph, choice.initializers);
}

std::vector<NamedNode> needed_nodes(std::vector<NamedNode> nodes,
                                    const std::vector<proto::ValueInfo>& outputs) {
  NameSet wanted;
  for (const proto::ValueInfo& output : outputs) wanted.insert(output.name);
  const auto is_wanted = [&](std::string_view name) { return !name.empty() && wanted.contains(name); };
  std::vector<NamedNode> needed;
  for (NamedNode& named : nodes | std::views::reverse) {
    const proto::Node& node = *named.node;
    if (std::ranges::none_of(node.outputs, is_wanted)) continue;
    wanted.insert(node.inputs.begin(), node.inputs.end());
    wanted.insert(node.captures.begin(), node.captures.end());
    needed.push_back(std::move(named));
  }
  std::ranges::reverse(needed);
  return needed;
}

}  // namespace onefold::onnx
