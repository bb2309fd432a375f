// SimplifyInference. Regroups the arithmetic, so the last bits may differ.
#include "ops/normalization.h"
#include "passes/batch_norm.h"
#include "passes/matching.h"
#include "passes/standard.h"

namespace onefold::passes {
namespace {

Value scale_and_shift(const Match& match, const Uses& /*uses*/) {
  const Value& norm = match.root();
  const int64_t axis = norm->attrs.get<int64_t>("axis");
  const Affine affine = affine_of(*norm);
  return ops::add(ops::multiply(norm->inputs[0], along_axis(affine.scale, axis, norm->rank())),
                  along_axis(affine.shift, axis, norm->rank()));
}

}  // namespace

Rules simplify_inference_rules() {
  return {
      {"batch norm", pattern::call(ops::kBatchNorm).where(is_wide_float), scale_and_shift},
      {"dropout", pattern::call(ops::kDropout),
       [](const Match& match, const Uses&) { return match.root()->inputs[0]; }},
  };
}

Pass simplify_inference() { return rule_pass("SimplifyInference", 1, simplify_inference_rules); }

}  // namespace onefold::passes
