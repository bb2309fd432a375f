// CanonicalizeOps. Each rule is exact.
#include "passes/constants.h"
#include "passes/matching.h"
#include "passes/standard.h"

namespace onefold::passes {
namespace {

Value plain_add(const Match& match, const Uses& /*uses*/) {
  const Value& x = match["x"];
  const int64_t axis = match.root()->attrs.get<int64_t>("axis");
  return ops::add(x, axis == x->rank() - 1 ? match["bias"]
                                           : folded_if_constant(along_axis(match["bias"], axis, x->rank())));
}

}  // namespace

Rules canonicalize_ops_rules() {
  return {{"bias add", pattern::call(ops::kBiasAdd, {any("x"), any("bias")}), plain_add}};
}

Pass canonicalize_ops() { return rule_pass("CanonicalizeOps", 1, canonicalize_ops_rules); }

}  // namespace onefold::passes
