// Symbolic sizes and index maps as ONNX arithmetic on int64 tensors.
#pragma once

#include <map>
#include <string>

#include "onnx/export/writer.h"

namespace onefold::onnx::writing {

// The sizes that one function sees. What it computes is valid in the current graph and its subgraphs.
class Sizes {
 public:
  explicit Sizes(Writer& out, Sizes* outer = nullptr) : out_(out), outer_(outer) {}

  // Symbols that stand alone in `shape` are read from this tensor, unless this function has bound them
  // before.
  void bind(const Name& tensor, const graph::Shape& shape);

  // A vector with an element for each size.
  Name list(const sym::Exprs& sizes);
  // The value at each index of a tensor of this rank. An axis that the expression does not mention has
  // size 1. With no index in the expression, the result is a vector of one element.
  Name grid(const sym::Expr& e, int64_t rank);
  // The same for an expression of one index, as a vector.
  Name line(const sym::Expr& e) { return grid(e, kLine); }
  // The value at each index of `shape`.
  Name over(const sym::Expr& e, const graph::Shape& shape);

 private:
  static constexpr int64_t kLine = -1;
  struct Source {
    Name tensor;
    int64_t axis = 0;
  };
  using Key = std::pair<sym::Expr, int64_t>;
  struct KeyOrder {
    bool operator()(const Key& a, const Key& b) const;
  };

  Name polynomial(const sym::Expr& e, int64_t rank);
  Name atom(const sym::Atom& atom, int64_t rank);
  const Source& source_of(const std::string& symbol) const;

  Writer& out_;
  Sizes* outer_;
  std::map<std::string, Source> sources_;
  std::map<Key, Name, KeyOrder> computed_;
};

// The axes of sym::axes() that an expression mentions, in rising order.
Ints axes_in(const sym::Expr& e);

}  // namespace onefold::onnx::writing
