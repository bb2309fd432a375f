#include "onnx/order.h"

#include <unordered_map>
#include <unordered_set>

#include "base/error.h"

namespace onefold::onnx {
namespace {

std::vector<std::string> node_names(const std::vector<proto::Node>& nodes) {
  std::unordered_set<std::string_view> taken;
  for (const proto::Node& node : nodes) taken.insert(node.name);
  std::vector<std::string> names;
  for (const proto::Node& node : nodes) {
    std::string name(node.name);
    if (name.empty()) {
      name = fmt::format("{}_{}", node.op_type, names.size());
      while (taken.contains(name)) name += "_";
    }
    names.push_back(std::move(name));
  }
  return names;
}

}  // namespace

std::vector<NamedNode> dependency_order(const std::vector<proto::Node>& nodes) {
  std::vector<std::string> names = node_names(nodes);
  std::unordered_map<std::string_view, size_t> producers;
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const std::string_view output : nodes[i].outputs) {
      if (!output.empty()) producers.emplace(output, i);
    }
  }

  enum class State : uint8_t { kNew, kOpen, kDone };
  std::vector<State> states(nodes.size(), State::kNew);
  std::vector<std::pair<size_t, size_t>> stack;  // A node, and its next input.
  const auto visit = [&](size_t node) {
    if (states[node] == State::kOpen) {
      throw InvalidModel("node '{}' ({}) depends on its own output: the graph has a cycle", names[node],
                         nodes[node].op_type);
    }
    if (states[node] == State::kDone) return;
    states[node] = State::kOpen;
    stack.emplace_back(node, 0);
  };
  std::vector<NamedNode> order;
  for (size_t root = 0; root < nodes.size(); ++root) {
    for (visit(root); !stack.empty();) {
      auto& [node, next] = stack.back();
      const proto::Names& inputs = nodes[node].inputs;
      const proto::Names& captures = nodes[node].captures;
      if (next == inputs.size() + captures.size()) {
        states[node] = State::kDone;
        order.push_back({&nodes[node], std::move(names[node])});
        stack.pop_back();
        continue;
      }
      const std::string_view read = next < inputs.size() ? inputs[next] : captures[next - inputs.size()];
      ++next;
      if (const auto found = producers.find(read); found != producers.end()) visit(found->second);
    }
  }
  return order;
}

}  // namespace onefold::onnx
