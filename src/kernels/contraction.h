// A contraction as its generators see it:
// out[batch, rows, column] = epilogue(sum over depth of a[batch, rows, depth] * b[batch, depth, column]).
// A convolution is no special case: its rows are pixels, whose addresses and padding come out of `a`.
#pragma once

#include "kernels/columns.h"
#include "kernels/epilogue.h"
#include "kernels/tile.h"

namespace onefold::kernels {

struct Contraction {
  // Index variables.
  sym::Exprs batch;
  sym::Exprs rows;
  sym::Expr column;
  sym::Exprs summed;  // Outermost first.
  sym::Exprs depth;   // The same, with contiguous runs merged. Never empty.

  loop::Expr a;
  loop::Expr b;
  graph::Value b_node;
  sym::Exprs b_index;  // In terms of `summed`.
  Epilogue epilogue;
  sym::Expr flops;

  bool a_is_load() const { return a->kind == loop::ExprNode::Kind::kLoad; }
  // The row with this number.
  sym::Bindings row_at(const sym::Expr& row) const;
  // Stores the results of one vector of sums.
  void finish(loop::Builder& builder, const sym::Bindings& row, const sym::Expr& columns,
              const loop::Expr& sums) const;
  // The same for a tile's row, which lies in memory from sums[offset] on.
  void finish_row(loop::Builder& builder, const sym::Bindings& row, const sym::Expr& first_column,
                  const TileShape& shape, const loop::Buffer& sums, const sym::Expr& offset) const;
};

// Nothing if the root needs several of the contraction's elements at once.
std::optional<Contraction> analyse_contraction(const Problem& problem, Elements& elements,
                                               const graph::Value& node, const Columns& columns);

bool mentions(const sym::Exprs& list, const sym::Expr& variable);

}  // namespace onefold::kernels
