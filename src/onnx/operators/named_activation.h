// Activation functions that an attribute names, in recurrent layers and in fused products.
#pragma once

#include "onnx/operators/common.h"

namespace onefold::onnx {

using Activation = std::function<Value(const Value&)>;

// A list of numbers, from which each activation that needs one takes the next.
class Coefficients {
 public:
  explicit Coefficients(std::vector<double> values) : values_(std::move(values)) {}
  Coefficients(Node& node, std::string_view name) {
    if (node.has(name)) values_ = node.reals(name);
  }
  double next(double fallback) { return used_ < values_.size() ? values_[used_++] : fallback; }

 private:
  std::vector<double> values_;
  size_t used_ = 0;
};

// The name may be in any case. A function of two coefficients takes one from each list.
Activation activation_named(std::string_view stated, Coefficients& alphas, Coefficients& betas);

}  // namespace onefold::onnx
