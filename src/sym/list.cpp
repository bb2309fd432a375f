// Shapes and indices as lists of expressions, and the text of both.
#include <fmt/format.h>

#include "base/error.h"
#include "sym/expr.h"
#include "sym/text.h"

namespace onefold::sym {
namespace {

std::string text_of(const Atom& atom) {
  if (atom.is_variable()) return atom.name;
  if (atom.kind == Atom::Kind::kFloorDiv) return fmt::format("floor_div({}, {})", atom.a.str(), atom.b.str());
  return fmt::format("{}({}, {})", atom.kind == Atom::Kind::kMin ? "min" : "max", atom.a.str(), atom.b.str());
}

}  // namespace

std::string Expr::str() const { return spelled(*this, text_of); }

std::string spelled(const Expr& e, const std::function<std::string(const Atom&)>& atom_text) {
  std::string text;
  const auto append = [&](int64_t coefficient, const std::vector<AtomPtr>& factors) {
    std::string digits = std::to_string(coefficient);
    if (coefficient < 0) digits.erase(0, 1);
    if (!text.empty()) text += coefficient < 0 ? " - " : " + ";
    if (text.empty() && coefficient < 0) text = "-";
    std::vector<std::string> parts;
    if (digits != "1" || factors.empty()) parts.push_back(digits);
    for (const AtomPtr& factor : factors) parts.push_back(atom_text(*factor));
    text += fmt::format("{}", fmt::join(parts, "*"));
  };
  for (const Term& term : e.terms()) append(term.coefficient, term.factors);
  if (e.offset() != 0 || e.is_constant()) append(e.offset(), {});
  return text;
}

std::string to_string(const Exprs& list) {
  std::vector<std::string> parts;
  for (const Expr& e : list) parts.push_back(e.str());
  return fmt::format("[{}]", fmt::join(parts, ", "));
}

Expr product(const Exprs& factors) {
  Expr result = 1;
  for (const Expr& factor : factors) result = result * factor;
  return result;
}

Expr flatten(const Exprs& index, const Exprs& shape) {
  ONEFOLD_CHECK(index.size() == shape.size());
  Expr offset;
  for (size_t i = 0; i < shape.size(); ++i) offset = offset * shape[i] + index[i];
  return offset;
}

Exprs unflatten(const Expr& offset, const Exprs& shape) {
  Exprs index(shape.size());
  size_t outermost = 0;
  while (outermost < shape.size() && shape[outermost] == 1) ++outermost;
  Expr rest = offset;
  for (size_t i = shape.size(); i-- > outermost;) {
    const Expr outer = i == outermost ? Expr(0) : floor_div(rest, shape[i]);
    index[i] = rest - outer * shape[i];
    rest = outer;
  }
  return index;
}

std::optional<std::vector<int64_t>> constants(const Exprs& list) {
  std::vector<int64_t> values;
  for (const Expr& e : list) {
    if (!e.is_constant()) return std::nullopt;
    values.push_back(e.offset());
  }
  return values;
}

}  // namespace onefold::sym
