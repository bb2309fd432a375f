// How a contraction is cut up: a pure function of its sizes and the target.
#pragma once

#include <optional>
#include <string>

#include "kernels/dot_plan.h"
#include "kernels/tile.h"

namespace onefold::kernels {

// out[batch, rows, columns] = sum over depth of a[batch, rows, depth] * b[batch, depth, columns]
struct ContractSizes {
  sym::Expr batch;
  sym::Expr rows;
  sym::Expr columns;
  sym::Expr outer_depth;  // The outermost summed axis, which is the one that gets cut.
  sym::Expr inner_depth;  // All the others together.
  bool constant_b = false;
  std::optional<int64_t> row_stride;  // Of a, in elements. Without one, each row of a tile needs a pointer.
};

// A task is a block of row tiles times one panel of columns. It walks the depth in chunks, and within each
// chunk the tiles, so that the chunk of the panel stays in L2.
struct ContractSchedule {
  TileShape tile;
  int64_t block_tiles = 1;  // At most.
  sym::Expr chunk;          // Steps of the outer depth.
  bool prefetch = false;    // Fetch the next chunk of weights from memory while this one is in use.

  std::string str() const;
};

// For fewer rows than a tile: three rows cost little more than the loads of the panel do.
inline constexpr int kThinRows = 3;

ContractSchedule choose_schedule(const ContractSizes& sizes, const target::Target& target);
// The depth is in words, and is not cut.
ContractSchedule choose_dot_schedule(const ContractSizes& sizes, const DotPlan& plan,
                                     const target::Target& target);
// A guess at the tiles in a block.
int64_t typical_tiles(const sym::Expr& rows, const ContractSchedule& schedule);

}  // namespace onefold::kernels
