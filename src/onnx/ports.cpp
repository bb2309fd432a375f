#include "onnx/ports.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>

#include "base/error.h"

namespace onefold::onnx {
namespace {

// Schedules are chosen for these sizes. A leading size is nearly always the batch.
constexpr int64_t kTypicalBatch = 1;
constexpr int64_t kTypicalSize = 64;

bool is_unnamed(std::string_view name) {
  return name.empty() || name == "None" || name == "?" || name == "-1";
}

std::string listing(const std::vector<std::string_view>& names) {
  return names.empty() ? "it has none" : fmt::format("it has '{}'", fmt::join(names, "', '"));
}

// The value of each symbolic size that is pinned.
class Pinning {
 public:
  void declare(const graph::Shape& shape) {
    for (const sym::Expr& size : shape) {
      if (!size.is_constant()) values_.emplace(size.atom()->name, std::nullopt);
    }
  }

  void pin(const std::string& name, int64_t value) {
    const auto found = values_.find(name);
    if (found == values_.end()) {
      std::vector<std::string_view> names;
      for (const auto& entry : values_) names.emplace_back(entry.first);
      throw InvalidInput("the model has no symbolic size '{}': {}", name, listing(names));
    }
    if (value < 0) throw InvalidInput("the size '{}' cannot be {}", name, value);
    if (const int64_t earlier = found->second.value_or(value); earlier != value) {
      throw InvalidInput("the size '{}' is pinned to both {} and {}", name, earlier, value);
    }
    found->second = value;
  }

  void pin_input(const std::string& name, std::optional<graph::Shape>& shape, const Ints& sizes) {
    if (std::ranges::any_of(sizes, [](int64_t size) { return size < 0; })) {
      throw InvalidInput("the shape {} for input '{}' has a negative size", to_string(sizes), name);
    }
    if (!shape) shape.emplace(sizes.begin(), sizes.end());
    const auto fits = [](const sym::Expr& size, int64_t value) {
      return !size.is_constant() || size == value;
    };
    if (!std::ranges::equal(*shape, sizes, fits)) {
      throw InvalidInput("input '{}' has the shape {}, which cannot be {}", name, sym::to_string(*shape),
                         to_string(sizes));
    }
    for (size_t i = 0; i < sizes.size(); ++i) {
      if (const sym::Atom* symbol = (*shape)[i].atom()) pin(symbol->name, sizes[i]);
    }
  }

  void apply(graph::Shape& shape) const {
    for (sym::Expr& size : shape) {
      if (size.is_constant()) continue;
      if (const auto value = values_.at(size.atom()->name)) size = *value;
    }
  }

 private:
  std::map<std::string, std::optional<int64_t>> values_;
};

}  // namespace

std::vector<const proto::ValueInfo*> required_inputs(const proto::Graph& graph) {
  std::unordered_set<std::string_view> constants;
  for (const proto::Tensor& tensor : graph.initializers) constants.insert(tensor.name);
  std::vector<const proto::ValueInfo*> inputs;
  for (const proto::ValueInfo& input : graph.inputs) {
    if (!constants.contains(input.name)) inputs.push_back(&input);
  }
  return inputs;
}

SizeNames::SizeNames(const proto::Graph& graph) {
  for (const proto::ValueInfo& input : graph.inputs) {
    if (!input.shape) continue;
    for (const proto::Dimension& dimension : *input.shape) taken_.emplace(dimension.name);
  }
}

graph::Shape SizeNames::shape_of(const proto::ValueInfo& info) {
  graph::Shape shape;
  if (!info.shape) return shape;
  for (const proto::Dimension& dimension : *info.shape) {
    if (dimension.value >= 0) {
      shape.emplace_back(dimension.value);
      continue;
    }
    std::string name(dimension.name);
    if (is_unnamed(name)) {
      name = fmt::format("{}_dim{}", info.name, shape.size());
      while (taken_.contains(name)) name += "_";
    }
    const sym::Expr symbol = sym::symbol(name, shape.empty() ? kTypicalBatch : kTypicalSize);
    shape.push_back(symbols_.emplace(name, symbol).first->second);
  }
  return shape;
}

std::vector<std::optional<graph::Shape>> pinned_shapes(const proto::Graph& graph,
                                                       const std::vector<const proto::ValueInfo*>& inputs,
                                                       const Pins& pins) {
  SizeNames size_names(graph);
  Pinning pinning;
  std::vector<std::string_view> names;
  std::vector<std::optional<graph::Shape>> shapes;
  for (const proto::ValueInfo* input : inputs) {
    const graph::Shape shape = size_names.shape_of(*input);
    pinning.declare(shape);
    names.push_back(input->name);
    shapes.push_back(input->shape ? std::optional(shape) : std::nullopt);
  }
  for (const auto& [name, value] : pins.dims) pinning.pin(name, value);
  for (const auto& [name, sizes] : pins.shapes) {
    const auto found = std::ranges::find(names, name);
    if (found == names.end()) throw InvalidInput("the model has no input '{}': {}", name, listing(names));
    pinning.pin_input(name, shapes[found - names.begin()], sizes);
  }
  for (auto& shape : shapes) {
    if (shape) pinning.apply(*shape);
  }
  return shapes;
}

}  // namespace onefold::onnx
