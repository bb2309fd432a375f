// CanonicalizeCast. A cast with one user can join that user's group, so the narrow tensor is the one stored.
#include <unordered_map>
#include <unordered_set>

#include "passes/matching.h"
#include "passes/standard.h"

namespace onefold::passes {
namespace {

bool widens(const Value& node) {
  return node->is(ops::kCast) && byte_size(node->dtype()) > byte_size(node->inputs[0]->dtype());
}

// With the widening casts before it, of which there are at most two.
Value copy_of(const Value& node) {
  if (!widens(node)) return node;
  const graph::OriginScope scope(node->origin);
  return ops::cast(copy_of(node->inputs[0]), node->dtype());
}

graph::FunctionPtr unshare_casts(const graph::FunctionPtr& function, const Context& /*context*/) {
  std::unordered_set<Value> used;
  return graph::transform(function, [&](const Value&, const Value& node) {
    Values inputs = node->inputs;
    std::unordered_map<Value, Value> own;
    for (Value& input : inputs) {
      if (!widens(input)) continue;
      Value& mine = own[input];
      if (mine == nullptr) mine = used.insert(input).second ? input : copy_of(input);
      input = mine;
    }
    return graph::with_inputs(node, std::move(inputs));
  });
}

}  // namespace

Pass canonicalize_cast() { return function_pass("CanonicalizeCast", 1, unshare_casts); }

}  // namespace onefold::passes
