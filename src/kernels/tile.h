// The register tile under every matrix product: rows x vectors float32 accumulators.
#pragma once

#include <functional>

#include "loop/builder.h"
#include "target/target.h"

namespace onefold::kernels {

struct TileShape {
  int rows = 1;
  int vectors = 1;
  int lanes = 1;

  int64_t width() const { return int64_t{vectors} * lanes; }
  // The column of each lane of a vector.
  sym::Expr column(int vector) const { return vector * lanes + sym::lane(lanes); }
};

// The tile that would finish a product with these sizes soonest, counting the padding of the last tiles.
TileShape choose_tile(const sym::Expr& rows, const sym::Expr& columns, int max_rows,
                      const target::Target& target);

class Tile {
 public:
  using Operand = std::function<loop::Expr(int)>;

  // Starts at zero.
  Tile(loop::Builder& builder, TileShape shape);

  // Adds one outer product: a scalar for each row, times a vector for each group of columns.
  void step(const Operand& scalar_of_row, const Operand& vector_of_columns);
  // The same, with the vectors next to each other from panel[offset].
  void step(const Operand& scalar_of_row, const loop::Buffer& panel, const sym::Expr& offset);

  const loop::Expr& at(int row, int vector) const { return sums_[(row * shape_.vectors) + vector]; }
  // Element (row, column) lies at buffer[offset + row * row_stride + column].
  void load(const loop::Buffer& buffer, const sym::Expr& offset, const sym::Expr& row_stride);
  void store(const loop::Buffer& buffer, const sym::Expr& offset, const sym::Expr& row_stride);

 private:
  loop::Builder& b_;
  TileShape shape_;
  loop::Exprs sums_;
};

}  // namespace onefold::kernels
