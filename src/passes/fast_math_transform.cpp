// FastMathTransform. float64 is left alone: whoever asks for it wants more than four digits.
#include "ops/normalization.h"
#include "passes/matching.h"
#include "passes/standard.h"

namespace onefold::passes {
namespace {

pattern::Rule swap(const graph::Op& exact, const graph::Op& fast) {
  return {std::string(fast.name),
          pattern::call(exact).where([](const Value& node) { return node->dtype() != DType::kF64; }),
          [&fast](const Match& match, const Uses&) {
            return graph::make(fast, match.root()->inputs, match.root()->attrs);
          }};
}

}  // namespace

Rules fast_math_rules() {
  using enum scalar::Op;
  return {
      swap(ops::elementwise_op(kExp), ops::elementwise_op(kFastExp)),
      swap(ops::elementwise_op(kErf), ops::elementwise_op(kFastErf)),
      swap(ops::elementwise_op(kTanh), ops::elementwise_op(kFastTanh)),
      swap(ops::elementwise_op(kSigmoid), ops::kFastSigmoid),
      swap(ops::kGelu, ops::kFastGelu),
      swap(ops::kSoftmax, ops::kFastSoftmax),
  };
}

Pass fast_math_transform() { return rule_pass("FastMathTransform", kOnRequest, fast_math_rules); }

}  // namespace onefold::passes
