#include "onnx/scope.h"

#include "base/error.h"
#include "graph/structure.h"

namespace onefold::onnx {

void Scope::add(std::string_view name, Slot slot) {
  if (!slots_.emplace(name, std::move(slot)).second)
    throw InvalidModel("the value '{}' is defined twice", name);
}

bool Scope::has_failed(std::string_view name) const {
  const auto found = slots_.find(name);
  return !name.empty() && found != slots_.end() && found->second.failed;
}

graph::Value Scope::get(std::string_view name, TensorLoader& loader) {
  if (name.empty()) return nullptr;
  const auto found = slots_.find(name);
  if (found == slots_.end() && outer_ != nullptr) return outer_->get(name, loader);
  if (found == slots_.end()) throw InvalidModel("no input, initializer or node gives the value '{}'", name);
  Slot& slot = found->second;
  if (!slot.value && slot.initializer != nullptr) {
    const graph::OriginScope no_origin({});
    slot.value = graph::constant(loader.load(*slot.initializer));
  }
  return slot.value;
}

}  // namespace onefold::onnx
