#include "graph/print.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "graph/structure.h"

namespace onefold::graph {
namespace {

// A constant with no more elements than this shows them.
constexpr int64_t kShownElements = 8;

std::string quoted_if_needed(const std::string& name) {
  const auto plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '.'; };
  if (!name.empty() && std::isdigit(static_cast<unsigned char>(name[0])) == 0 &&
      std::ranges::all_of(name, plain)) {
    return name;
  }
  return fmt::format("{:?}", name);
}

std::string elements_of(const Tensor& tensor) {
  if (tensor.size() > kShownElements) return "...";
  if (tensor.shape().empty()) return tensor.at(0).str();
  std::vector<std::string> elements(tensor.size());
  for (int64_t i = 0; i < tensor.size(); ++i) elements[i] = tensor.at(i).str();
  return fmt::format("[{}]", fmt::join(elements, ", "));
}

class Printer {
 public:
  explicit Printer(std::string indent) : indent_(std::move(indent)) {}

  std::string function(const Function& function, std::string_view name) {
    std::vector<std::string> params;
    for (const Value& param : function.params) {
      names_[param.get()] = "%" + quoted_if_needed(param->attrs.get<std::string>("name"));
      params.push_back(fmt::format("{}: {}", name_of(param), param->type.str()));
    }
    std::string text = fmt::format("function{}({})", name, fmt::join(params, ", "));
    for (const auto& entry : function.attrs.entries()) text += " " + attribute(entry);
    text += " {\n";
    for (const Check& check : function.checks) {
      text += fmt::format("{}  check {} >= 0\n", indent_, check.nonnegative.str());
    }
    size_t number = 0;
    for (const Value& node : function.nodes) {
      names_[node.get()] = fmt::format("%{}", number++);
      text += line(node);
    }
    return text + fmt::format("{0}  return {1}\n{0}}}", indent_, name_of(function.result));
  }

 private:
  // A value from outside the function has no name: the text must still help to find that fault.
  std::string name_of(const Value& node) const {
    const auto found = names_.find(node.get());
    return found == names_.end() ? "%?" : found->second;
  }

  std::string line(const Value& node) const {
    std::vector<std::string> arguments;
    for (const Value& input : node->inputs) arguments.push_back(name_of(input));
    if (const Tensor* value = constant_value(node)) {
      arguments.push_back(elements_of(*value));
    } else {
      for (const auto& entry : node->attrs.entries()) arguments.push_back(attribute(entry));
    }
    std::string text = fmt::format("{}  {}: {} = {}({})", indent_, name_of(node), node->type.str(),
                                   node->op->name, fmt::join(arguments, ", "));
    if (!node->is(kCall)) {
      for (size_t i = 0; i < node->origin.size(); ++i) {
        text += (i == 0 ? "  # " : ", ") + quoted_if_needed(node->origin[i]);
      }
    }
    return text + "\n";
  }

  std::string attribute(const Attrs::Entry& entry) const {
    return entry.first + "=" + std::visit([&](const auto& value) { return text_of(value); }, entry.second);
  }

  static std::string text_of(int64_t value) { return std::to_string(value); }
  static std::string text_of(double value) { return fmt::format("{}", value); }
  static std::string text_of(const std::string& value) { return fmt::format("{:?}", value); }
  static std::string text_of(DType value) { return std::string(name(value)); }
  static std::string text_of(const Ints& values) { return onefold::to_string(values); }
  static std::string text_of(const sym::Exprs& values) { return sym::to_string(values); }
  static std::string text_of(const Type& value) { return value.str(); }
  static std::string text_of(const Tensor& value) { return elements_of(value); }
  std::string text_of(const FunctionPtr& callee) const {
    return Printer(indent_ + "  ").function(*callee, "");
  }

  std::string indent_;
  std::unordered_map<const Node*, std::string> names_;
};

}  // namespace

std::string to_string(const Function& function) { return Printer("").function(function, "") + "\n"; }

std::string to_string(const Module& module) {
  std::string text;
  for (const auto& [name, function] : module.functions) {
    text += Printer("").function(*function, " " + quoted_if_needed(name)) + "\n";
  }
  std::vector<std::string> outputs;
  for (const std::string& name : module.output_names) outputs.push_back(quoted_if_needed(name));
  return outputs.empty() ? text : text + fmt::format("outputs {}\n", fmt::join(outputs, ", "));
}

}  // namespace onefold::graph
