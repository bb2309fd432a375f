// The algebra of transposes: composing them, and moving them past reshapes.
#pragma once

#include <vector>

#include "graph/node.h"

namespace onefold::passes {

inline const Ints& perm_of(const graph::Value& transpose) { return transpose->attrs.get<Ints>("perm"); }
Ints identity_perm(int64_t rank);
Ints inverse_perm(const Ints& perm);
// Exchanges the last two axes.
Ints swap_last_perm(int64_t rank);

// result[n] = list[perm[n]], as a transpose does to a shape.
template <typename T>
std::vector<T> permuted(const std::vector<T>& list, const Ints& perm) {
  std::vector<T> result;
  result.reserve(perm.size());
  for (const int64_t axis : perm) result.push_back(list[axis]);
  return result;
}

// False if the transpose moves only axes of size 1, and so is a reshape.
bool moves_elements(const graph::Shape& shape, const Ints& perm);

// transpose(x, perm) in at most one node: it absorbs an x that is itself a transpose.
graph::Value transposed(const graph::Value& x, const Ints& perm);

// reshape(transpose(x, perm), shape) is transpose(reshape(transpose(x, before), shape'), after), where
// `before` moves nothing but what the reshape joins and x keeps apart.
struct SunkTranspose {
  Ints before;
  graph::Shape shape;
  Ints after;
};
SunkTranspose sink_transpose(const graph::Shape& x, const Ints& perm, const graph::Shape& shape);

}  // namespace onefold::passes
