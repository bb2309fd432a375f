// Iteration spaces: lists of index variables, and the loops and tasks that walk them.
#pragma once

#include "graph/type.h"
#include "loop/builder.h"

namespace onefold::kernels {

// A new variable for each axis; the constant 0 for an axis of size 1.
sym::Exprs fresh_index(const graph::Shape& shape);
inline const sym::Expr& extent_of(const sym::Expr& variable) { return variable.atom()->a; }
sym::Exprs extents_of(const sym::Exprs& variables);
sym::Bindings operator+(sym::Bindings a, const sym::Bindings& b);

// Joins neighbouring axes that all of `uses` walk as one run, and drops constants. Appends to `renaming` how
// to write the old variables in the new ones.
sym::Exprs merge_axes(const sym::Exprs& variables, const sym::Exprs& uses, sym::Bindings& renaming);

// How the loads of an expression move along an axis. Those that stand still are in neither count.
struct Movement {
  int contiguous = 0;
  int scattered = 0;
  int score() const { return contiguous - scattered; }
};
Movement movement(const loop::Expr& value, const sym::Expr& variable);

// For each load that is contiguous along `contiguous` and moves along `axis`, fetches the line that it will
// read `steps` positions of `axis` after `indices`.
void prefetch_ahead(loop::Builder& builder, const loop::Expr& value, const sym::Expr& contiguous,
                    const sym::Expr& axis, int64_t steps, const sym::Bindings& indices);

// The narrowest vector that covers a short axis, or else a whole register.
int lanes_for(const sym::Expr& extent, int register_lanes);
// The same, but two registers for a long chain of arithmetic, whose steps would otherwise wait for one
// another.
int lanes_for(const sym::Expr& extent, int register_lanes, const loop::Expr& value);

// Whether the extent is 0 or at least `least`, as a constant times symbols is. Then a last tile of that many
// can move back to overlap its neighbour, and needs no code of its own.
bool empty_or_at_least(const sym::Expr& extent, int64_t least);
// The start of such a tile.
sym::Expr tile_start(loop::Builder& builder, const sym::Expr& tile, int64_t size, const sym::Expr& extent);

// Emits `body` for vector number `vector` of an axis: once with no guard and, unless the lanes divide the
// extent, once more for the last, partial vector.
using VectorBody = std::function<void(const sym::Expr& position, const loop::Guard& guard)>;
void emit_vector(loop::Builder& builder, const sym::Expr& vector, int lanes, const sym::Expr& extent,
                 const VectorBody& body);

// As Builder::loops, but the outer part of the nest becomes the kernel's tasks. `cost` is that of one point.
void emit_tasks(loop::Builder& builder, const sym::Exprs& extents, int64_t cost,
                const loop::Builder::PointBody& body);

}  // namespace onefold::kernels
