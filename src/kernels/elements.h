// One element of a graph value, as a scalar loop expression. This is where fusion happens: views fold into
// addresses, and maps into arithmetic, until a value that lies in memory is reached.
#pragma once

#include <functional>
#include <unordered_map>

#include "kernels/kernel.h"
#include "loop/builder.h"

namespace onefold::kernels {

// Thrown when values are read at so many different indices that they had better be stored.
struct TooManyElements {};

class Elements {
 public:
  Elements(const Problem& problem, loop::Builder& builder) : problem_(problem), builder_(builder) {}

  // Where `guard` fails, the index may be out of range: nothing is read then, and the value is arbitrary.
  loop::Expr at(const graph::Value& node, const sym::Exprs& index, const loop::Guard& guard = {});

  // From now on the node has this value, whatever the index.
  void define(const graph::Value& node, std::function<loop::Expr()> value) {
    definitions_[node.get()] = std::move(value);
  }

  // The kernel's argument that holds this value.
  loop::Buffer buffer(const graph::Value& node);

  Kernel finish(std::string schedule, sym::Expr flops);

 private:
  struct Element {
    sym::Exprs index;
    loop::Guard guard;
    loop::Expr value;
  };

  loop::Expr compute(const graph::Value& node, const sym::Exprs& index, const loop::Guard& guard);
  loop::Expr padded(const graph::Node& node, const sym::Exprs& index, const loop::Guard& guard);
  loop::Expr concatenated(const graph::Node& node, const sym::Exprs& index, const loop::Guard& guard);
  loop::Expr gathered(const graph::Node& node, const sym::Exprs& index, const loop::Guard& guard);
  loop::Expr decoded(const graph::Value& dequantize, const sym::Exprs& index, const loop::Guard& guard);

  const Problem& problem_;
  loop::Builder& builder_;
  std::unordered_map<const graph::Node*, std::vector<Element>> known_;
  std::unordered_map<const graph::Node*, std::function<loop::Expr()>> definitions_;
  std::unordered_map<const graph::Node*, graph::Value> expansions_;
  std::vector<std::pair<graph::Value, loop::Buffer>> buffers_;
};

// An index map that is stored as the attribute `key`, applied to an index into `shape`.
sym::Exprs map_index(const graph::Node& node, std::string_view key, const graph::Shape& shape,
                     const sym::Exprs& index);

}  // namespace onefold::kernels
