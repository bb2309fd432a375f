// Tells a wrong result from one that only rounds otherwise than the reference evaluator's.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/tensor.h"
#include "ops/evaluate.h"

namespace onefold::driver {

struct Mismatch {
  size_t position = 0;  // Of the first result that is wrong.
  std::string message;  // "is off by 0.25 of its largest magnitude: element [0, 3] is 1.5, not 2"
};

// A result passes if it lies within a bound of the reference's, relative to the largest magnitude. Some
// computations magnify rounding beyond any fixed bound: they cancel, compare, or quantise. So a result that
// misses it still passes if the reference moves about as far when its own roundings are disturbed.
class Tolerance {
 public:
  using Reference = std::function<std::vector<Tensor>(const ops::Adjust&)>;

  // Runs the reference. `bound` is for float32; 16-bit floats get a wider one, and other types none.
  Tolerance(Reference reference, double bound);

  std::optional<Mismatch> compare(const std::vector<Tensor>& found);

 private:
  // The differences of the elements, over the largest magnitude.
  struct Distance {
    double worst = 0;
    double mean = 0;
    int64_t place = 0;  // Of the worst.
  };

  static Distance distance(const Tensor& found, const Tensor& wanted);
  const std::vector<Distance>& sensitivity();

  Reference reference_;
  double bound_;
  std::vector<Tensor> wanted_;
  std::vector<Distance> sensitivity_;  // Measured when it is first needed.
};

}  // namespace onefold::driver
