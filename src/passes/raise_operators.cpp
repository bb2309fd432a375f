// RaiseOperators. Its rules are in raise/.
#include "passes/raise/rules.h"
#include "passes/standard.h"

namespace onefold::passes {

Rules raise_operators_rules(int level) {
  return concatenate({layer_norm_rules(), gelu_rules(), level >= 3 ? attention_rules() : Rules()});
}

Pass raise_operators() {
  return function_pass("RaiseOperators", 1, [](const graph::FunctionPtr& function, const Context& context) {
    return pattern::rewrite(function, raise_operators_rules(context.opt_level));
  });
}

}  // namespace onefold::passes
