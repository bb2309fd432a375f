// Winograd's F(m, 3) in one dimension: m outputs of a 3-tap filter from m + 2 products.
// y = output(input(d) * filter(g)), by Toom-Cook at the points 0, some pairs +p and -p, and infinity.
#pragma once

#include <vector>

#include "base/tensor.h"
#include "loop/expr.h"

namespace onefold::kernels {

class WinogradTransform {
 public:
  // `outputs` is 2 or 4.
  explicit WinogradTransform(int outputs);

  int outputs() const { return 2 * static_cast<int>(pairs_.size()); }
  int points() const { return outputs() + 2; }

  loop::Exprs input(const loop::Exprs& data) const;
  loop::Exprs output(const loop::Exprs& products) const;
  // The filter's polynomial at each point. Each value still lacks its factor from scales().
  loop::Exprs unscaled_filter(const loop::Exprs& taps) const;
  // The finite points: 0, then the pairs.
  std::vector<double> finite_points() const;
  std::vector<double> scales() const;
  // The filter transform in two dimensions, as a matrix [points * points, 3 * 3].
  Tensor filter_matrix() const;

 private:
  std::vector<double> pairs_;
};

}  // namespace onefold::kernels
