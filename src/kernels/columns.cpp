#include "kernels/columns.h"

#include <algorithm>
#include <tuple>

namespace onefold::kernels {

const Ints& loops_of(const graph::Node& contraction, size_t operand) {
  return contraction.attrs.get<Ints>(operand == 0 ? "a_loops" : "b_loops");
}

std::optional<Columns> choose_columns(const Problem& problem, const graph::Node& contraction) {
  const graph::Shape& shape = contraction.shape();
  const auto has = [&](size_t operand, int64_t loop) {
    return std::ranges::count(loops_of(contraction, operand), loop) > 0;
  };
  const auto fills_vectors = [&](int64_t loop) {
    return !sym::prove_less(shape[loop], std::max(problem.target.float_lanes() / 4, 2));
  };
  const auto any_axis = [&](const auto& holds) {
    for (int64_t loop = 0; loop < contraction.rank(); ++loop) {
      if (shape[loop] != 1 && holds(loop)) return true;
    }
    return false;
  };
  const bool nearly_depthwise =
      any_axis([&](int64_t loop) { return has(0, loop) && has(1, loop) && fills_vectors(loop); });

  std::optional<Columns> best;
  std::tuple<bool, bool, bool, int64_t> best_merit;
  for (size_t operand = 0; operand < 2; ++operand) {
    const graph::Value& b = contraction.inputs[operand];
    const bool is_constant = problem.is_constant(b);
    const bool has_rows = any_axis([&](int64_t loop) { return !has(operand, loop); });
    for (int64_t loop = 0; loop < contraction.rank(); ++loop) {
      if (shape[loop] == 1 || has(1 - operand, loop)) continue;
      const bool stores_vectors = fills_vectors(loop) && loop == contraction.rank() - 1;
      // Packing at run time pays only if several rows use the panel, and the stores are contiguous.
      if (is_constant ? !fills_vectors(loop) && nearly_depthwise : !stores_vectors || !has_rows) continue;
      // A convolution's data is a view, whose packing would be im2col.
      const std::tuple merit(stores_vectors && (is_constant || problem.is_stored(b)), is_constant,
                             fills_vectors(loop), loop);
      if (!best || merit > best_merit) {
        best = {operand, loop};
        best_merit = merit;
      }
    }
  }
  return best;
}

}  // namespace onefold::kernels
