// What follows an anchor in its group. A generator chooses the order of the anchor's elements, so indices
// must be carried forward from it, to where each element lands in the result.
#pragma once

#include <optional>
#include <unordered_map>

#include "kernels/elements.h"

namespace onefold::kernels {

// The index of the one element of each node that is computed from the anchors' current elements.
class Places {
 public:
  explicit Places(Elements& elements) : elements_(elements) {}

  // Null for a node that does not depend on an anchor.
  const sym::Exprs* find(const graph::Value& node) const;
  void set(const graph::Value& node, sym::Exprs index) { places_[node.get()] = std::move(index); }
  // Places a view, whose element is then that of its input with no further index arithmetic.
  void set_view(const graph::Value& view, sym::Exprs index);
  // Places a node whose inputs have been seen. False if it needs more than their current elements.
  bool follow(const graph::Value& node);

 private:
  Elements& elements_;
  std::unordered_map<const graph::Node*, sym::Exprs> places_;
};

struct Epilogue {
  loop::Expr input;  // Stands for the anchor's element within `value`.
  loop::Expr value;
  loop::Buffer out;
  sym::Expr offset;

  // Stores the result for one element or vector of the anchor.
  void emit(loop::Builder& builder, const sym::Bindings& indices, const loop::Guard& guard,
            const loop::Expr& element) const;
  // Fetches the lines that `count` elements from `indices` on, along `axis`, will be stored to or will read
  // from other tensors of the result's size.
  void prefetch(loop::Builder& builder, const sym::Bindings& indices, const sym::Expr& axis,
                int64_t count) const;
};

// For the anchor's element at `index`. Nothing if the root needs several of the anchor's elements at once.
std::optional<Epilogue> find_epilogue(const Problem& problem, Elements& elements, const graph::Value& anchor,
                                      const sym::Exprs& index);

}  // namespace onefold::kernels
