// Non-maximum suppression.
#pragma once

#include <optional>

#include "base/tensor.h"

namespace onefold {

struct Suppression {
  int64_t most = 0;            // Boxes for each sample and class.
  float overlap = 0;           // A box goes if its intersection over union with a better one is greater.
  std::optional<float> score;  // A box must score more.
  bool centered = false;       // A box is its centre and its two sizes, not two opposite corners.
};

// Boxes are [samples, count, 4] and scores [samples, classes, count]. Gives int64[kept, 3], with the sample,
// the class and the box in each row, best first. Throws InvalidInput if the shapes or the limits do not fit.
Tensor suppress_boxes(const Tensor& boxes, const Tensor& scores, const Suppression& limits);

}  // namespace onefold
