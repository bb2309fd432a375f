#include "ops/broadcast.h"

#include "base/error.h"

namespace onefold::ops {
namespace {

using sym::Expr;

// The x of an atom min(x, c), with c.
std::optional<std::pair<Expr, int64_t>> as_capped(const sym::Atom* atom) {
  if (atom == nullptr || atom->kind != sym::Atom::Kind::kMin) return std::nullopt;
  if (atom->b.is_constant()) return std::pair(atom->a, atom->b.offset());
  return atom->a.is_constant() ? std::optional(std::pair(atom->b, atom->a.offset())) : std::nullopt;
}

// Whether `size` is min(other, c) with c >= 2, as a slice of a position table is. Then it is 1 just when
// `other` is.
bool caps(const Expr& size, const Expr& other) {
  const auto capped = as_capped(size.atom());
  return capped && capped->first == other && capped->second >= 2;
}

bool never_one(const Expr& size) { return sym::prove_less(1, size) || size == 0; }

// Whether an axis of `size` may have to be repeated to reach `extent`.
bool may_stretch(const Expr& size, const Expr& extent) {
  return size != extent && !never_one(size) && !caps(size, extent) && !caps(extent, size);
}

// Sizes that broadcast together give largest * min(smallest, 1). Taking that form apart again keeps the
// result from growing when it meets one of its own sizes once more.
struct Spread {
  Expr largest;
  Expr smallest;
};

Spread spread_of(const Expr& size) {
  if (size.is_constant()) return {size, size};
  for (const sym::AtomPtr& factor : size.terms()[0].factors) {
    const auto capped = as_capped(factor.get());
    if (!capped || capped->second != 1) continue;
    const Expr largest = sym::floor_div(size, Expr(factor));
    if (largest * Expr(factor) == size && sym::prove_less_equal(capped->first, largest)) {
      return {largest, capped->first};
    }
  }
  return {size, size};
}

void require_any(graph::Call& call, const Expr& true_cases, std::string message) {
  if (true_cases == 0) throw InvalidModel("{}", message);
  if (!sym::prove_less(0, true_cases)) call.checks.push_back({true_cases - 1, std::move(message)});
}

void require_stretch(graph::Call& call, const Expr& size, const Expr& extent) {
  if (size == 1 || size == extent) return;
  if (!may_stretch(size, extent)) return call.require_equal(size, extent, "sizes that broadcast");
  require_any(call, sym::indicator_equal(size, extent) + sym::indicator_equal(size, 1),
              fmt::format("a size of {} does not broadcast to {}", size.str(), extent.str()));
}

Expr broadcast_sizes(graph::Call& call, const Expr& a, const Expr& b) {
  if (a == b || b == 1) return a;
  if (a == 1) return b;
  const bool a_wins = b.is_constant() ? a.is_constant() : never_one(a) || caps(b, a);
  if (a_wins || never_one(b) || caps(a, b)) {
    require_stretch(call, a_wins ? b : a, a_wins ? a : b);
    return a_wins ? a : b;
  }
  require_any(call, sym::indicator_equal(a, b) + sym::indicator_equal(a, 1) + sym::indicator_equal(b, 1),
              fmt::format("the sizes {} and {} do not broadcast", a.str(), b.str()));
  const Spread x = spread_of(a);
  const Spread y = spread_of(b);
  return sym::max(x.largest, y.largest) * sym::min(sym::min(x.smallest, y.smallest), 1);
}

}  // namespace

Shape broadcast_shapes(graph::Call& call, const Shape& a, const Shape& b) {
  Shape shape = a.size() < b.size() ? b : a;
  try {
    for (size_t back = 1; back <= std::min(a.size(), b.size()); ++back) {
      shape[shape.size() - back] = broadcast_sizes(call, a[a.size() - back], b[b.size() - back]);
    }
  } catch (const InvalidModel&) {
    throw InvalidModel("the shapes {} and {} do not broadcast", sym::to_string(a), sym::to_string(b));
  }
  return shape;
}

void require_broadcast(graph::Call& call, const Shape& from, const Shape& to) {
  const auto mismatch = [&] {
    return InvalidModel("the shape {} does not broadcast to {}", sym::to_string(from), sym::to_string(to));
  };
  if (from.size() > to.size()) throw mismatch();
  try {
    for (size_t i = 0; i < from.size(); ++i) require_stretch(call, from[i], to[to.size() - from.size() + i]);
  } catch (const InvalidModel&) {
    throw mismatch();
  }
}

Expr broadcast_position(const Expr& size, const Expr& extent, const Expr& position) {
  return may_stretch(size, extent) ? position * (1 - sym::indicator_equal(size, 1)) : position;
}

Value broadcast_view(const Value& x, const Shape& shape) {
  const sym::Exprs at = sym::axes(shape);
  sym::Exprs index;
  size_t axis = shape.size() - x->shape().size();
  for (const Expr& size : x->shape()) {
    index.push_back(broadcast_position(size, shape[axis], at[axis]));
    ++axis;
  }
  return prim::view(x, shape, std::move(index));
}

Value map_at(const Shape& shape, scalar::Op op, Values operands) {
  for (Value& operand : operands) {
    if (operand->rank() != 0 && operand->shape() != shape) operand = broadcast_view(operand, shape);
  }
  return prim::map(op, std::move(operands));
}

}  // namespace onefold::ops
