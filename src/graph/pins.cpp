#include "graph/pins.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"

namespace onefold::graph {
namespace {

std::string listing(const std::vector<std::string_view>& names) {
  return names.empty() ? "it has none" : fmt::format("it has '{}'", fmt::join(names, "', '"));
}

// The value of each symbolic size that is pinned.
class Pinning {
 public:
  void declare(const Shape& shape) {
    for (const sym::Expr& size : shape) {
      sym::for_each_variable(
          size, [&](const sym::AtomPtr& symbol) { values_.emplace(symbol->name, std::nullopt); });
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

  void pin_input(const std::string& name, std::optional<Shape>& shape, const Ints& sizes) {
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
      if (const sym::Atom* symbol = (*shape)[i].atom(); symbol != nullptr && symbol->is_variable())
        pin(symbol->name, sizes[i]);
    }
  }

  sym::Bindings bindings() const {
    sym::Bindings pinned;
    for (const auto& [name, value] : values_) {
      if (value) pinned.emplace_back(sym::symbol(name), *value);
    }
    return pinned;
  }

 private:
  std::map<std::string, std::optional<int64_t>> values_;
};

}  // namespace

sym::Bindings apply_pins(const Pins& pins, const std::vector<std::string_view>& names,
                         std::vector<std::optional<Shape>>& shapes) {
  Pinning pinning;
  for (const auto& shape : shapes) pinning.declare(shape.value_or(Shape()));
  for (const auto& [name, value] : pins.dims) pinning.pin(name, value);
  for (const auto& [name, sizes] : pins.shapes) {
    const auto found = std::ranges::find(names, name);
    if (found == names.end()) throw InvalidInput("the model has no input '{}': {}", name, listing(names));
    pinning.pin_input(name, shapes[found - names.begin()], sizes);
  }
  sym::Bindings bindings = pinning.bindings();
  for (size_t i = 0; i < shapes.size(); ++i) {
    std::optional<Shape>& shape = shapes[i];
    if (!shape) continue;
    shape = sym::substitute(*shape, bindings);
    // A size such as 2*n is known only now.
    if (const auto whole = pins.shapes.find(std::string(names[i])); whole != pins.shapes.end())
      pinning.pin_input(whole->first, shape, whole->second);
  }
  return bindings;
}

}  // namespace onefold::graph
