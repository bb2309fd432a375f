// The matcher backtracks: each step calls `next` for the rest of the match, and undoes itself if that fails.
// It recurses as deep as the pattern is large, whatever the graph.
#include "pattern/pattern.h"

#include <algorithm>
#include <cmath>

#include "graph/equal.h"
#include "graph/structure.h"

namespace onefold::pattern {

struct Pattern::Form {
  enum class Kind : uint8_t { kAny, kCall, kEither, kCapture, kWhere };
  Kind kind = Kind::kAny;
  std::vector<Pattern> parts;  // The operands, the choices, or the one pattern that is named or constrained.
  const graph::Op* op = nullptr;
  bool any_operands = false;
  std::string name;
  Predicate predicate;
};

const Value& Match::operator[](std::string_view name) const {
  static const Value absent;
  const auto found = std::ranges::find(captures_, name, &decltype(captures_)::value_type::first);
  return found == captures_.end() ? absent : found->second;
}

Pattern::Pattern(Form form) : form_(std::make_shared<const Form>(std::move(form))) {}

Pattern Pattern::as(std::string name) const {
  return Pattern({.kind = Form::Kind::kCapture, .parts = {*this}, .name = std::move(name)});
}

Pattern Pattern::where(Predicate predicate) const {
  return Pattern({.kind = Form::Kind::kWhere, .parts = {*this}, .predicate = std::move(predicate)});
}

Pattern Pattern::with_attr(std::string key, graph::Attr value) const {
  return where([key = std::move(key), value = std::move(value)](const Value& node) {
    return std::ranges::any_of(node->attrs.entries(), [&](const graph::Attrs::Entry& entry) {
      return entry.first == key && graph::structural_equal(entry.second, value);
    });
  });
}

Pattern Pattern::with_dtype(DType dtype) const {
  return where([dtype](const Value& node) { return node->type.is_tensor() && node->dtype() == dtype; });
}

Pattern Pattern::with_shape(graph::Shape shape) const {
  return where([shape = std::move(shape)](const Value& node) {
    return node->type.is_tensor() && node->shape() == shape;
  });
}

bool Pattern::match(const Value& node, const std::function<bool(const Match&)>& accept) const {
  Match match;
  match.root_ = node;
  return visit(node, match, [&] { return accept(match); });
}

std::optional<Match> Pattern::match(const Value& node) const {
  std::optional<Match> first;
  match(node, [&](const Match& found) {
    first = found;
    return true;
  });
  return first;
}

std::optional<std::vector<const graph::Op*>> Pattern::root_operators() const {
  if (form_->kind == Form::Kind::kAny) return std::nullopt;
  if (form_->kind == Form::Kind::kCall) return std::vector{form_->op};
  std::vector<const graph::Op*> all;
  for (const Pattern& part : form_->parts) {
    const auto some = part.root_operators();
    if (!some) return std::nullopt;
    for (const graph::Op* op : *some) {
      if (std::ranges::find(all, op) == all.end()) all.push_back(op);
    }
  }
  return all;
}

bool Pattern::visit(const Value& node, Match& match, const Next& next) const {
  const Form& form = *form_;
  switch (form.kind) {
    case Form::Kind::kAny:
      return next();
    case Form::Kind::kEither:
      return std::ranges::any_of(form.parts,
                                 [&](const Pattern& part) { return part.visit(node, match, next); });
    case Form::Kind::kWhere:
      // The pattern goes first, so that the predicate can count on its operator.
      return form.parts[0].visit(node, match, [&] { return form.predicate(node) && next(); });
    case Form::Kind::kCapture: {
      if (const Value& bound = match[form.name])
        return bound == node && form.parts[0].visit(node, match, next);
      match.captures_.emplace_back(form.name, node);
      const bool accepted = form.parts[0].visit(node, match, next);
      match.captures_.pop_back();
      return accepted;
    }
    case Form::Kind::kCall:
      break;
  }
  const Values& inputs = node->inputs;
  if (node->op != form.op || (!form.any_operands && inputs.size() != form.parts.size())) return false;
  const Next finish = [&] {
    match.calls_.push_back(node);
    const bool accepted = next();
    match.calls_.pop_back();
    return accepted;
  };
  if (visit_operands(inputs, 0, match, finish)) return true;
  return form.op->commutative && form.parts.size() == 2 && inputs[0] != inputs[1] &&
         visit_operands({inputs[1], inputs[0]}, 0, match, finish);
}

bool Pattern::visit_operands(const Values& inputs, size_t position, Match& match, const Next& next) const {
  if (position == form_->parts.size()) return next();
  return form_->parts[position].visit(inputs[position], match,
                                      [&] { return visit_operands(inputs, position + 1, match, next); });
}

Pattern any() { return Pattern(Pattern::Form{}); }

Pattern any(std::string name) { return any().as(std::move(name)); }

Pattern constant() {
  return any().where([](const Value& node) { return node->is(graph::kConstant); });
}

Pattern scalar() {
  return any().where([](const Value& node) { return graph::single_value(node).has_value(); });
}

Pattern scalar(double value) {
  return any().where([value](const Value& node) {
    const std::optional<Number> found = graph::single_value(node);
    return found && found->as_double() == value &&
           (!is_float(found->type()) || std::signbit(found->as_double()) == std::signbit(value));
  });
}

Pattern call(const graph::Op& op) {
  return Pattern({.kind = Pattern::Form::Kind::kCall, .op = &op, .any_operands = true});
}

Pattern call(const graph::Op& op, std::vector<Pattern> operands) {
  return Pattern({.kind = Pattern::Form::Kind::kCall, .parts = std::move(operands), .op = &op});
}

Pattern either(std::vector<Pattern> choices) {
  return Pattern({.kind = Pattern::Form::Kind::kEither, .parts = std::move(choices)});
}

Pattern optional(const graph::Op& op, const Pattern& first, std::vector<Pattern> others) {
  others.insert(others.begin(), first);
  return either({call(op, std::move(others)), first});
}

Pattern is_not(Pattern other) {
  return any().where([other = std::move(other)](const Value& node) { return !other.match(node); });
}

}  // namespace onefold::pattern
