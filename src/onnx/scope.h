// The named values of a graph, or of one call of a function.
#pragma once

#include <string_view>
#include <unordered_map>

#include "graph/node.h"
#include "onnx/tensor_loader.h"

namespace onefold::onnx {

class Scope {
 public:
  // A name that it does not define is looked up in `outer`.
  explicit Scope(Scope* outer = nullptr) : outer_(outer) {}

  // Both throw InvalidModel if the name is taken. An initializer is loaded when it is first used, so an
  // unused one cannot fail. A null value is an omitted argument.
  void define(std::string_view name, graph::Value value) { add(name, {.value = std::move(value)}); }
  void define(const proto::Tensor& initializer) { add(initializer.name, {.initializer = &initializer}); }

  // Marks a value whose node could not be imported.
  void define_as_failed(std::string_view name) { slots_.emplace(name, Slot{.failed = true}); }
  bool has_failed(std::string_view name) const;

  // Null for the empty name. Throws InvalidModel if nothing has the name.
  graph::Value get(std::string_view name, TensorLoader& loader);

 private:
  struct Slot {
    graph::Value value;
    const proto::Tensor* initializer = nullptr;
    bool failed = false;
  };
  void add(std::string_view name, Slot slot);

  Scope* outer_;
  std::unordered_map<std::string_view, Slot> slots_;
};

}  // namespace onefold::onnx
