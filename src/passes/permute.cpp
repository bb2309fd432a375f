#include "passes/permute.h"

#include <algorithm>
#include <numeric>

#include "ops/shape.h"

namespace onefold::passes {
namespace {

using graph::Shape;

// Axes of a reshape's operand and of its result that hold the same elements.
struct Block {
  Ints from;  // Numbered as before the transpose. None has size 1.
  Ints to;
};

// Cuts wherever the sizes so far have the same product on both sides.
std::vector<Block> blocks_of(const Shape& x, const Ints& perm, const Shape& shape) {
  std::vector<Block> blocks(1);
  sym::Expr taken = 1;
  sym::Expr given = 1;
  int64_t next = 0;
  const auto extend_to = [&](int64_t end) {
    for (; next < end; ++next) blocks.back().to.push_back(next);
  };
  for (const int64_t axis : perm) {
    if (x[axis] == 1) continue;
    sym::Expr product = given;
    int64_t end = next;
    while (end < std::ssize(shape) && (product != taken || shape[end] == 1)) product = product * shape[end++];
    if (product == taken && taken != 0 && end < std::ssize(shape)) {
      extend_to(end);
      given = product;
      blocks.emplace_back();
    }
    blocks.back().from.push_back(axis);
    taken = taken * x[axis];
  }
  extend_to(std::ssize(shape));
  return blocks;
}

}  // namespace

Ints identity_perm(int64_t rank) {
  Ints perm(rank);
  std::iota(perm.begin(), perm.end(), 0);
  return perm;
}

Ints inverse_perm(const Ints& perm) {
  Ints inverse(perm.size());
  for (int64_t n = 0; n < std::ssize(perm); ++n) inverse[perm[n]] = n;
  return inverse;
}

Ints swap_last_perm(int64_t rank) {
  Ints perm = identity_perm(rank);
  std::swap(perm[rank - 2], perm[rank - 1]);
  return perm;
}

bool moves_elements(const Shape& shape, const Ints& perm) {
  Ints moved = perm;
  std::erase_if(moved, [&](int64_t axis) { return shape[axis] == 1; });
  return !std::ranges::is_sorted(moved);
}

graph::Value transposed(const graph::Value& x, const Ints& perm) {
  if (std::ranges::is_sorted(perm)) return x;
  if (!x->is(ops::kTranspose)) return ops::transpose(x, perm);
  const Ints both = permuted(x->attrs.get<Ints>("perm"), perm);
  return std::ranges::is_sorted(both) ? x->inputs[0] : ops::transpose(x->inputs[0], both);
}

SunkTranspose sink_transpose(const Shape& x, const Ints& perm, const Shape& shape) {
  std::vector<Block> blocks = blocks_of(x, perm, shape);
  std::ranges::sort(
      blocks, {}, [](const Block& block) { return block.from.empty() ? -1 : std::ranges::min(block.from); });
  Ints before = identity_perm(std::ssize(x));
  std::erase_if(before, [&](int64_t axis) { return x[axis] != 1; });
  Ints order;
  for (const Block& block : blocks) {
    before.insert(before.end(), block.from.begin(), block.from.end());
    order.insert(order.end(), block.to.begin(), block.to.end());
  }
  if (!moves_elements(x, before)) before = identity_perm(std::ssize(x));
  return {std::move(before), permuted(shape, order), inverse_perm(order)};
}

}  // namespace onefold::passes
