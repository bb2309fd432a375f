// Symbolic integers: sizes, indices, loop bounds and offsets.
//
// An expression is a polynomial with integer coefficients over atoms (variables, floor divisions, minima and
// maxima), kept in one canonical order, so that equal polynomials compare equal. A remainder is a - b * (a /
// b): splitting an index and joining it again then cancels with no special rule.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace onefold::sym {

struct Atom;
using AtomPtr = std::shared_ptr<const Atom>;

struct Term {
  int64_t coefficient = 0;
  std::vector<AtomPtr> factors;  // Sorted; never empty.
};

class Expr {
 public:
  Expr(int64_t value = 0) : offset_(value) {}  // NOLINT(google-explicit-constructor): sizes mix with literals
  explicit Expr(AtomPtr atom);
  // Sorts and merges the terms.
  Expr(int64_t offset, std::vector<Term> terms);

  bool is_constant() const { return terms_ == nullptr; }
  std::optional<int64_t> constant() const { return is_constant() ? std::optional(offset_) : std::nullopt; }
  // The constant term.
  int64_t offset() const { return offset_; }
  std::span<const Term> terms() const { return terms_ ? std::span(*terms_) : std::span<const Term>(); }
  // The atom, if the expression is nothing more; else null.
  const Atom* atom() const;
  size_t hash() const;
  std::string str() const;

 private:
  int64_t offset_ = 0;
  std::shared_ptr<const std::vector<Term>> terms_;
};

using Exprs = std::vector<Expr>;

struct Atom {
  // A symbol is a size, at least 0, known by its name. An index runs over [0, a), and is known by its id.
  enum class Kind : uint8_t { kSymbol, kIndex, kFloorDiv, kMin, kMax };
  Kind kind = Kind::kSymbol;
  Expr a;
  Expr b;
  std::string name;
  uint64_t id = 0;
  int64_t typical = 0;  // Of a symbol: a guess for choosing schedules, never for correctness.
  int lanes = 1;        // Of an index: more than 1 if it holds a different value in each vector lane.
  bool nonnegative = true;
  size_t hash = 0;

  bool is_variable() const { return kind <= Kind::kIndex; }
};

// A total order on the canonical forms. It says nothing of the values.
int compare(const Atom& a, const Atom& b);
int compare(const Expr& a, const Expr& b);
// The same canonical form. Unequal forms may still have equal values.
inline bool operator==(const Expr& a, const Expr& b) { return compare(a, b) == 0; }

Expr symbol(std::string name, int64_t typical = 64);
// A new variable that runs over [0, extent).
Expr index(std::string name, const Expr& extent, int lanes = 1);
// The variables i0, i1 ... in which index maps are written. The same shape always gives the same variables.
// An axis of size 1 gives the constant 0.
Exprs axes(const Exprs& shape);
// The position within a vector of this many lanes; the constant 0 for a single lane.
Expr lane(int lanes);

// All arithmetic throws Unsupported if a coefficient overflows.
Expr operator+(const Expr& a, const Expr& b);
Expr operator*(const Expr& a, const Expr& b);
inline Expr operator-(const Expr& a) { return a * -1; }
inline Expr operator-(const Expr& a, const Expr& b) { return a + -b; }

// The divisor is positive, or else the tensor is empty and the result does not matter.
Expr floor_div(const Expr& a, const Expr& b);
inline Expr ceil_div(const Expr& a, const Expr& b) { return floor_div(a + b - 1, b); }
inline Expr mod(const Expr& a, const Expr& b) { return a - b * floor_div(a, b); }
Expr min(const Expr& a, const Expr& b);
Expr max(const Expr& a, const Expr& b);
// 1 if a equals b, else 0.
Expr indicator_equal(const Expr& a, const Expr& b);

// True only if it holds for all values of the variables. False means unknown.
bool prove_nonnegative(const Expr& e);
inline bool prove_less_equal(const Expr& a, const Expr& b) { return prove_nonnegative(b - a); }
inline bool prove_less(const Expr& a, const Expr& b) { return prove_nonnegative(b - a - 1); }

// Pairs of a variable and its replacement. A constant in a variable's place is ignored.
using Bindings = std::vector<std::pair<Expr, Expr>>;
Bindings bind(const Exprs& variables, const Exprs& values);
Expr substitute(const Expr& e, const Bindings& bindings);
Exprs substitute(const Exprs& list, const Bindings& bindings);

// Visits each occurrence of a symbol or an index.
void for_each_variable(const Expr& e, const std::function<void(const AtomPtr&)>& visit);
bool depends_on(const Expr& e, const Expr& variable);
// The s for which e = s * variable + rest, where neither depends on the variable.
std::optional<Expr> stride_of(const Expr& e, const Expr& variable);
// The widest of its variables.
int lanes_of(const Expr& e);

int64_t evaluate(const Expr& e, const std::function<int64_t(const Atom&)>& value_of_variable);
// The value when each symbol has its typical size.
int64_t estimate(const Expr& e);

Expr product(const Exprs& factors);
// Row-major offset of `index` in `shape`, and its inverse.
Expr flatten(const Exprs& index, const Exprs& shape);
Exprs unflatten(const Expr& offset, const Exprs& shape);
// The numbers, if all are constant.
std::optional<std::vector<int64_t>> constants(const Exprs& list);
// "[batch, 3, 2*n + 1]"
std::string to_string(const Exprs& list);

}  // namespace onefold::sym
