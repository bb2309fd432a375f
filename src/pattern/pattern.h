// Patterns over graph nodes, and the matcher.
//
//   const Pattern x = any("x");
//   const Pattern swish = call(multiply, {x, call(sigmoid, {x})});  // Also matches sigmoid(x) * x.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "graph/node.h"

namespace onefold::pattern {

using graph::Value;
using graph::Values;

class Match {
 public:
  const Value& root() const { return root_; }
  // The node that has this name. Null if the name is in a branch that was not taken.
  const Value& operator[](std::string_view name) const;
  // All the names that are bound. Unlike the match, they outlive the pattern.
  std::map<std::string, Value> captures() const;
  // The nodes that call patterns matched, operands before their users. A shared one may be there twice.
  const Values& calls() const { return calls_; }

 private:
  friend class Pattern;

  Value root_;
  std::vector<std::pair<std::string_view, Value>> captures_;
  Values calls_;
};

// Immutable, and cheap to copy. A match is valid while its pattern lives. Making a pattern so large that the
// matcher could run out of stack, some thousand parts, throws InvalidInput.
class Pattern {
 public:
  using Predicate = std::function<bool(const Value&)>;

  // Each place that has the same name must match the same node.
  Pattern as(std::string name) const;
  Pattern where(Predicate predicate) const;
  Pattern with_attr(std::string key, graph::Attr value) const;
  Pattern with_dtype(DType dtype) const;
  Pattern with_shape(graph::Shape shape) const;
  // This rank, and those sizes that are given.
  Pattern with_sizes(std::vector<std::optional<sym::Expr>> sizes) const;

  // Offers each way in which the node matches, until `accept` returns true. Returns whether it did.
  bool match(const Value& node, const std::function<bool(const Match&)>& accept) const;
  // The first way.
  std::optional<Match> match(const Value& node) const;

  // The operators that a matching node can have; none if it can have any.
  std::optional<std::vector<const graph::Op*>> root_operators() const;

 private:
  struct Form;
  using Next = std::function<bool()>;

  friend Pattern any();
  friend Pattern call(const graph::Op& op, std::optional<std::vector<Pattern>> operands);
  friend Pattern call_if(Predicate predicate, std::optional<std::vector<Pattern>> operands);
  friend Pattern either(std::vector<Pattern> choices);
  friend Pattern is_not(Pattern other);

  explicit Pattern(Form form);
  bool visit(const Value& node, Match& match, const Next& next) const;
  bool visit_operands(const Values& inputs, size_t position, Match& match, const Next& next) const;

  std::shared_ptr<const Form> form_;
};

Pattern any();
Pattern any(std::string name);
Pattern constant();
// A constant of one element, of any rank.
Pattern scalar();
// The same, with exactly this value. The two zeros differ, except for integers.
Pattern scalar(double value);
// An input of the function.
Pattern parameter();

// No list at all stands for any operands.
using Operands = std::optional<std::vector<Pattern>>;

// The two operands of a commutative operator match in either order.
Pattern call(const graph::Op& op, Operands operands = std::nullopt);
Pattern call(const graph::Op& op, std::initializer_list<Pattern> operands);
// Any operator, where the node passes the test.
Pattern call_if(Pattern::Predicate predicate, Operands operands = std::nullopt);
Pattern tuple(Operands fields = std::nullopt);
Pattern project(const Pattern& tuple, std::optional<int64_t> index = std::nullopt);
// A call of the graph or loop function with this name in the module or as a composite; of any, if it is
// empty.
Pattern call_function(std::string name = "", Operands arguments = std::nullopt);
// Earlier choices are offered first.
Pattern either(std::vector<Pattern> choices);
// op(first, others...) if it is there, or else `first` alone.
Pattern optional(const graph::Op& op, const Pattern& first, std::vector<Pattern> others = {});
// Any node that `other` does not match. Its names are its own.
Pattern is_not(Pattern other);

}  // namespace onefold::pattern
