// SimplifyExpr. Its rules are in simplify/.
#include "passes/simplify/rules.h"
#include "passes/standard.h"

namespace onefold::passes {

Rules simplify_expr_rules() { return concatenate({movement_rules(), algebra_rules(), anchor_rules()}); }

Pass simplify_expr() { return rule_pass("SimplifyExpr", 1, simplify_expr_rules); }

}  // namespace onefold::passes
