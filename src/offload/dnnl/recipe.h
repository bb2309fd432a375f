// A region as a list of oneDNN's primitives. Layouts are left open until the sizes and the CPU are known.
#pragma once

#include <type_traits>
#include <vector>

#include "base/tensor.h"

namespace onefold::offload::dnnl {

// A row-major float32 tensor of the graph, with its axes as a primitive wants them.
struct View {
  static constexpr int64_t kAbsent = -1;
  int64_t value = kAbsent;  // The inputs are numbered from 0, then the constants, then the rest.
  Ints dims;                // Positions among the call's sizes.
  Ints order;               // The axes as they lie in memory, outermost first.
};

struct Step {
  enum class Kind : uint8_t { kConvolution, kMatmul, kMaxPool, kAvgPool, kSoftmax, kLayerNorm, kBatchNorm };
  enum class Activation : uint8_t { kNone, kRelu, kClip, kSigmoid, kTanh, kGeluErf, kGeluTanh };

  Kind kind = Kind::kConvolution;
  View data;
  View weights;  // Or a normalisation's scale.
  View bias;
  View residual;
  View mean;
  View variance;
  View result;

  Ints window;  // Positions among the call's sizes.
  Ints strides;
  Ints dilations;
  Ints pad_before;
  Ints pad_after;
  uint8_t count_padding = 0;
  int64_t axis = 0;
  float epsilon = 0;

  Activation activation = Activation::kNone;
  float low = 0;
  float high = 0;
};

struct Recipe {
  std::vector<Step> steps;
  std::vector<View> results;
};

// For base/archive.h.
template <typename Record, typename Visit>
void visit_fields(Record& r, Visit& visit) {
  const auto fields = [&](auto&... each) { (visit(each), ...); };
  if constexpr (std::is_same_v<const Record, const View>) {
    fields(r.value, r.dims, r.order);
  } else if constexpr (std::is_same_v<const Record, const Step>) {
    fields(r.kind, r.data, r.weights, r.bias, r.residual, r.mean, r.variance, r.result, r.window, r.strides,
           r.dilations, r.pad_before, r.pad_after, r.count_padding, r.axis, r.epsilon, r.activation, r.low,
           r.high);
  } else {
    fields(r.steps, r.results);
  }
}

}  // namespace onefold::offload::dnnl
