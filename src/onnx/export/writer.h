// Builds an ONNX model, node by node, and writes it without copying its weights.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "base/tensor.h"
#include "graph/ports.h"

namespace onefold::onnx::writing {

// The name of an ONNX value. An empty one stands for an input that is left out.
using Name = std::string;
using Names = std::vector<Name>;

struct Subgraph {
  std::string bytes;
};

struct Attribute {
  std::string_view name;
  std::variant<int64_t, float, std::string, Ints, graph::Type, Subgraph> value;
};
using Attributes = std::vector<Attribute>;

int64_t code_of(DType dtype);

class Writer {
 public:
  // No value that it names takes one of `reserved`.
  explicit Writer(std::set<Name> reserved) : reserved_(std::move(reserved)) {}

  Name fresh_name();
  // The nodes that follow are named after this.
  void set_origin(const graph::Origin& origin);
  void add_node(std::string_view op, const Names& inputs, const Attributes& attributes, const Names& outputs);
  Names nodes(std::string_view op, const Names& inputs, const Attributes& attributes, size_t output_count);
  Name node(std::string_view op, const Names& inputs, const Attributes& attributes = {});
  Name cast(const Name& x, DType from, DType to);

  // Initializers of the outermost graph, which its subgraphs see too.
  Name constant(const Tensor& value);
  Name scalar(DType dtype, double value);
  Name integers(const Ints& values);

  // The nodes that are added between the two make up a subgraph. Its ports state no sizes.
  void begin_subgraph() { graphs_.emplace_back(); }
  Subgraph end_subgraph(const std::vector<graph::Port>& inputs, std::vector<graph::Port> outputs);

  // As export_model.
  std::optional<std::string> save(const std::vector<graph::Port>& inputs,
                                  const std::vector<graph::Port>& outputs, const std::string& path,
                                  bool external_data) const;

 private:
  std::set<Name> reserved_;
  int64_t value_count_ = 0;
  int64_t node_count_ = 0;
  std::string origin_;
  std::vector<std::string> graphs_{1};  // The nodes of each graph that is open.
  std::vector<std::pair<Name, Tensor>> initializers_;
  // By type, shape, and the content of a small tensor or the address of a large one.
  std::map<std::tuple<DType, Ints, std::string, const std::byte*>, Name> constants_;
};

}  // namespace onefold::onnx::writing
