#include "onnx/export/sizes.h"

#include <algorithm>

#include "base/error.h"
#include "ops/rules.h"

namespace onefold::onnx::writing {
namespace {

using Kind = sym::Atom::Kind;

int64_t axis_of(const sym::Atom& index) { return static_cast<int64_t>(index.id) - 1; }

}  // namespace

Ints axes_in(const sym::Expr& e) {
  std::set<int64_t> axes;
  sym::for_each_variable(e, [&](const sym::AtomPtr& atom) {
    if (atom->kind == Kind::kIndex) axes.insert(axis_of(*atom));
  });
  return {axes.begin(), axes.end()};
}

bool Sizes::KeyOrder::operator()(const Key& a, const Key& b) const {
  return a.second != b.second ? a.second < b.second : sym::compare(a.first, b.first) < 0;
}

void Sizes::bind(const Name& tensor, const graph::Shape& shape) {
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    const sym::Atom* symbol = shape[axis].atom();
    if (symbol != nullptr && symbol->kind == Kind::kSymbol)
      sources_.try_emplace(symbol->name, Source{tensor, axis});
  }
}

const Sizes::Source& Sizes::source_of(const std::string& symbol) const {
  for (const Sizes* scope = this; scope != nullptr; scope = scope->outer_) {
    if (const auto found = scope->sources_.find(symbol); found != scope->sources_.end()) return found->second;
  }
  throw Unsupported("the size '{}' is not the size of any input", symbol);
}

Name Sizes::list(const sym::Exprs& sizes) {
  if (const auto numbers = sym::constants(sizes)) return out_.integers(*numbers);
  Names parts;
  for (const sym::Expr& size : sizes) parts.push_back(line(size));
  return parts.size() == 1 ? parts[0] : out_.node("Concat", parts, {{"axis", int64_t{0}}});
}

Name Sizes::grid(const sym::Expr& e, int64_t rank) {
  if (e.is_constant()) return out_.integers({e.offset()});
  const Key key{e, axes_in(e).empty() ? kLine : rank};
  if (const auto found = computed_.find(key); found != computed_.end()) return found->second;
  Name value = e.atom() != nullptr ? atom(*e.atom(), rank) : polynomial(e, rank);
  return computed_[key] = std::move(value);
}

Name Sizes::over(const sym::Expr& e, const graph::Shape& shape) {
  return out_.node(shape.empty() ? "Reshape" : "Expand", {grid(e, std::ssize(shape)), list(shape)});
}

Name Sizes::polynomial(const sym::Expr& e, int64_t rank) {
  const auto combine = [&](std::string_view op, const Name& so_far, const Name& next) {
    return so_far.empty() ? next : out_.node(op, {so_far, next});
  };
  Name sum = e.offset() == 0 ? "" : out_.integers({e.offset()});
  for (const sym::Term& term : e.terms()) {
    Name product = term.coefficient == 1 ? "" : out_.integers({term.coefficient});
    for (const sym::AtomPtr& factor : term.factors)
      product = combine("Mul", product, grid(sym::Expr(factor), rank));
    sum = combine("Add", sum, product);
  }
  return sum;
}

Name Sizes::atom(const sym::Atom& atom, int64_t rank) {
  if (atom.kind == Kind::kSymbol) {
    const Source& source = source_of(atom.name);
    return out_.node("Shape", {source.tensor}, {{"start", source.axis}, {"end", source.axis + 1}});
  }
  if (atom.kind == Kind::kIndex) {
    const Name positions =
        out_.node("Range", {out_.scalar(DType::kI64, 0), over(atom.a, {}), out_.scalar(DType::kI64, 1)});
    if (rank <= 1) return positions;
    Ints others = ops::range(0, rank);
    std::erase(others, axis_of(atom));
    return out_.node("Unsqueeze", {positions, out_.integers(others)});
  }
  Name a = grid(atom.a, rank);
  Name b = grid(atom.b, rank);
  if (atom.kind != Kind::kFloorDiv) return out_.node(atom.kind == Kind::kMin ? "Min" : "Max", {a, b});
  // The divisor is 0 for some empty tensors, and Div rounds toward zero.
  if (!sym::prove_less(0, atom.b)) b = out_.node("Max", {b, out_.integers({1})});
  if (!atom.nonnegative) a = out_.node("Sub", {a, out_.node("Mod", {a, b})});
  return out_.node("Div", {a, b});
}

}  // namespace onefold::onnx::writing
