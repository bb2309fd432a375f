// Substitution of indices and values, which is also how expressions are unrolled and vectorised.
#include <algorithm>
#include <unordered_map>

#include "base/error.h"
#include "loop/expr.h"

namespace onefold::loop {
namespace {

using Kind = ExprNode::Kind;

class Substituter {
 public:
  explicit Substituter(Substitution substitution) : s_(std::move(substitution)) {
    s_.guard = simplify(s_.guard);
    for (const auto& [from, to] : s_.values) done_[from.get()] = to;
  }

  Expr visit(const Expr& node) {
    if (const auto found = done_.find(node.get()); found != done_.end()) return found->second;
    Expr result = rebuild(node);
    return done_[node.get()] = std::move(result);
  }

 private:
  Guard conditions(Guard guard) const {
    std::erase_if(guard,
                  [&](const sym::Expr& e) { return std::ranges::find(s_.known, e) != s_.known.end(); });
    return sym::substitute(guard, s_.indices);
  }

  bool needs_guard(const sym::Expr& offset) const {
    bool needed = false;
    sym::for_each_variable(offset, [&](const sym::AtomPtr& atom) {
      const auto mentions = [&](const sym::Expr& condition) {
        return sym::depends_on(condition, sym::Expr(atom));
      };
      needed = needed || atom->lanes > 1 ||
               (atom->kind == sym::Atom::Kind::kIndex && std::ranges::any_of(s_.guard, mentions));
    });
    return needed;
  }

  // An unrolled copy may lie wholly past the end. Its position is a number, which leaves no variable to show
  // that an offset depends on it.
  Guard conditions_on_sizes() const {
    Guard guard = s_.guard;
    std::erase_if(guard, [](const sym::Expr& condition) {
      bool moves = false;
      sym::for_each_variable(condition, [&](const sym::AtomPtr& atom) {
        moves = moves || atom->lanes > 1 || atom->kind == sym::Atom::Kind::kIndex;
      });
      return moves;
    });
    return guard;
  }

  // Each copy gets a variable of its own, as wide as its coordinate has become.
  Expr rebuild_lookup(const ExprNode& node) {
    const Expr coordinate = visit(node.operands[0]);
    const sym::Atom& old = *node.index.atom();
    const sym::Expr variable = sym::index(old.name, old.a, coordinate->lanes);
    s_.indices.emplace_back(node.index, variable);
    Guard wanted = s_.guard;
    if (coordinate->lanes == 1)
      std::erase_if(wanted, [](const sym::Expr& e) { return sym::lanes_of(e) > 1; });
    return lookup(variable, coordinate, conditions(node.guard) & wanted, visit(node.operands[1]));
  }

  Expr rebuild(const Expr& node) {
    if (node->kind == Kind::kLookup) return rebuild_lookup(*node);
    Exprs operands;
    for (const Expr& operand : node->operands) operands.push_back(visit(operand));
    switch (node->kind) {
      case Kind::kIndex:
        return index_value(sym::substitute(node->index, s_.indices));
      case Kind::kHolds:
        return holds(conditions(node->guard));
      case Kind::kLoad: {
        const sym::Expr offset = sym::substitute(node->index, s_.indices);
        return load(node->buffer, offset,
                    conditions(node->guard) & (needs_guard(offset) ? s_.guard : conditions_on_sizes()));
      }
      case Kind::kApply:
        return loop::apply(node->op, std::move(operands));
      case Kind::kMultiplyAdd:
        return multiply_add(operands[0], operands[1], operands[2]);
      case Kind::kScale:
        return scale(operands[0], operands[1]);
      case Kind::kDot:
        return dot(operands[0], operands[1], operands[2], node->form);
      case Kind::kConvert:
        return convert(operands[0], node->dtype);
      case Kind::kBitcast:
        return bitcast(operands[0], node->dtype);
      case Kind::kShuffle:
        return shuffle(std::move(operands), node->picks);
      case Kind::kReduceLanes:
        return reduce_lanes(node->op, operands[0]);
      default:
        return node;
    }
  }

  Substitution s_;
  std::unordered_map<const ExprNode*, Expr> done_;
};

}  // namespace

Expr substitute(const Expr& root, const Substitution& substitution) {
  return Substituter(substitution).visit(root);
}

}  // namespace onefold::loop
