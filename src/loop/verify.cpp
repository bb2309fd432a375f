#include <algorithm>

#include "base/error.h"
#include "loop/function.h"

namespace onefold::loop {
namespace {

class Verifier {
 public:
  Uses run(const Function& function) {
    for (const Buffer& buffer : function.arguments) names_.push_back(buffer.get());
    for (const ScratchBuffer& scratch : function.scratch) {
      check(scratch.byte_offset);
      names_.push_back(scratch.buffer.get());
    }
    indices_.push_back(function.task);
    check(function.body);
    return std::move(uses_);
  }

 private:
  void check(const sym::Expr& index) {
    sym::for_each_variable(index, [&](const sym::AtomPtr& atom) {
      const sym::Expr variable(atom);
      if (atom->kind == sym::Atom::Kind::kSymbol) {
        if (std::ranges::find(uses_.symbols, variable) == uses_.symbols.end())
          uses_.symbols.push_back(variable);
      } else if (variable != sym::lane(atom->lanes) &&
                 std::ranges::find(indices_, variable) == indices_.end()) {
        throw InternalError("the index {} is used out of scope", atom->name);
      }
    });
  }

  template <typename Named>
  void check_defined(const std::shared_ptr<const Named>& thing) const {
    if (thing && std::ranges::find(names_, thing.get()) == names_.end())
      throw InternalError("{} is used out of scope", thing->name);
  }

  void use(const Buffer& buffer) {
    check_defined(buffer);
    if (buffer) uses_.buffers.insert(buffer.get());
  }

  void check(const Expr& value) {
    const size_t depth = indices_.size();
    for_each_node(value, [&](const Expr& node) {
      if (node->kind == ExprNode::Kind::kLookup) indices_.push_back(node->index);
      if (node->kind == ExprNode::Kind::kLocal) check_defined(node);
      use(node->buffer);
    });
    for (const sym::Expr& index : indices_in(value)) check(index);
    indices_.resize(depth);
  }

  void check(const Block& block) {
    const size_t index_depth = indices_.size();
    const size_t name_depth = names_.size();
    for (const Stmt& stmt : block) {
      // A store's value is computed first, so its address may use what the value has looked up.
      const bool looks_up = stmt.kind == Stmt::Kind::kStore && stmt.value->kind == ExprNode::Kind::kLookup;
      if (looks_up) indices_.push_back(stmt.value->index);
      check(stmt.index);
      if (looks_up) indices_.pop_back();
      for (const sym::Expr& condition : stmt.guard) check(condition);
      if (stmt.value) check(stmt.value);
      use(stmt.buffer);
      use(stmt.fallback);
      for (const Buffer& factor : stmt.factors) use(factor);
      if (stmt.kind == Stmt::Kind::kFor) check(stmt.variable.atom()->a);
      if (stmt.kind == Stmt::Kind::kFor || stmt.kind == Stmt::Kind::kLet) indices_.push_back(stmt.variable);
      if (stmt.local) names_.push_back(stmt.local.get());
      if (stmt.alias) names_.push_back(stmt.alias.get());
      check(stmt.body);
      check(stmt.otherwise);
      if (stmt.kind == Stmt::Kind::kFor) indices_.pop_back();
    }
    indices_.resize(index_depth);
    names_.resize(name_depth);
  }

  Uses uses_;
  sym::Exprs indices_;
  std::vector<const void*> names_;  // Buffers and locals.
};

}  // namespace

Uses verify(const Function& function) { return Verifier().run(function); }

}  // namespace onefold::loop
