#include "passes/constants.h"

#include <algorithm>
#include <cmath>

#include "ops/fold.h"
#include "passes/matching.h"

namespace onefold::passes {

Value folded(const Value& expression) { return graph::constant(ops::fold(expression)); }

Value folded_if_constant(const Value& node) {
  const auto is_constant = [](const Value& input) { return input->is(graph::kConstant); };
  return std::ranges::all_of(node->inputs, is_constant) ? folded(node) : node;
}

bool has_symbolic_attribute(const graph::Node& node) {
  for (const auto& [key, value] : node.attrs.entries()) {
    const auto* list = std::get_if<sym::Exprs>(&value);
    if (list == nullptr) continue;
    bool found = false;
    for (const sym::Expr& e : *list) {
      sym::for_each_variable(
          e, [&](const sym::AtomPtr& atom) { found |= atom->kind == sym::Atom::Kind::kSymbol; });
    }
    if (found) return true;
  }
  return false;
}

bool is_constant_expression(const Value& value) {
  constexpr int kMostNodes = 64;
  Values pending{value};
  for (int seen = 0; !pending.empty(); ++seen) {
    const Value node = std::move(pending.back());
    pending.pop_back();
    if (node->is(graph::kConstant)) continue;
    if (seen >= kMostNodes || node->op->kind >= graph::OpKind::kTuple || !node->type.is_tensor() ||
        !sym::constants(node->shape()) || has_symbolic_attribute(*node))
      return false;
    pending.insert(pending.end(), node->inputs.begin(), node->inputs.end());
  }
  return true;
}

bool all_elements(const Value& constant, bool (*holds)(double)) {
  const Tensor& tensor = *graph::constant_value(constant);
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if (!holds(tensor.at(i).as_double())) return false;
  }
  return true;
}

bool is_finite(const Value& constant) {
  return all_elements(constant, [](double element) { return std::isfinite(element); });
}

Value as_vector(const Value& operand, const graph::Node& node, int64_t axis) {
  Shape line(node.rank(), 1);
  line[axis] = node.shape()[axis];
  if (!operand->is(graph::kConstant) || !broadcasts_plainly(operand->shape(), line)) return nullptr;
  const Tensor& tensor = *graph::constant_value(operand);
  return graph::constant(Tensor(tensor.dtype(), {tensor.size()}, tensor.bytes()));
}

}  // namespace onefold::passes
