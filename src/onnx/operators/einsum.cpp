// Einsum, as a chain of contractions.
#include <algorithm>
#include <map>

#include "onnx/operators/common.h"
#include "ops/broadcast.h"
#include "ops/reduction.h"
#include "ops/shape.h"

namespace onefold::onnx {
namespace {

// A letter stands for itself. The axes under an ellipsis are ..., -2, -1, so that they align from the right.
using Labels = Ints;

struct Operand {
  Value value;
  Labels labels;
};

bool contains(const Labels& labels, int64_t label) {
  return std::ranges::find(labels, label) != labels.end();
}

int64_t place_of(const Labels& labels, int64_t label) {
  return std::ranges::find(labels, label) - labels.begin();
}

Labels distinct(const Labels& labels) {
  Labels result;
  for (const int64_t label : labels) {
    if (!contains(result, label)) result.push_back(label);
  }
  return result;
}

Labels parse_term(std::string_view term, int64_t ellipsis_axes) {
  Labels labels;
  const size_t ellipsis = term.find("...");
  for (size_t i = 0; i < term.size(); ++i) {
    if (i == ellipsis) {
      for (int64_t label = -ellipsis_axes; label < 0; ++label) labels.push_back(label);
      i += 2;
    } else if (const char c = term[i]; (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z')) {
      labels.push_back(c);
    } else {
      throw InvalidModel("the equation's term {:?} is malformed", term);
    }
  }
  return labels;
}

std::vector<Operand> parse_operands(std::string_view terms, const Values& inputs) {
  ops::require_length(std::ranges::count(terms, ',') + 1, std::ssize(inputs), "the equation's list of terms");
  std::vector<Operand> operands;
  for (const Value& x : inputs) {
    const std::string_view term = terms.substr(0, terms.find(','));
    terms.remove_prefix(std::min(terms.size(), term.size() + 1));
    Labels labels = parse_term(term, x->rank() - (std::ssize(term) - 3));
    if (std::ssize(labels) != x->rank())
      throw InvalidModel("the term {:?} does not fit {}", term, x->type.str());
    ops::require_same_dtype(inputs[0], x);
    operands.push_back({inputs.size() > 2 ? widen(x) : x, std::move(labels)});
  }
  return operands;
}

struct Label {
  Expr extent = 1;
  int64_t uses = 0;
  size_t last_operand = 0;
};
using LabelTable = std::map<int64_t, Label>;

LabelTable tabulate(Node& node, const std::vector<Operand>& operands) {
  LabelTable table;
  for (size_t n = 0; n < operands.size(); ++n) {
    for (size_t axis = 0; axis < operands[n].labels.size(); ++axis) {
      Label& label = table[operands[n].labels[axis]];
      label = {ops::broadcast_shapes(node.checks(), {label.extent}, {operands[n].value->shape()[axis]})[0],
               label.uses + 1, n};
    }
  }
  return table;
}

// With no term for it, the result has the ellipsis and then the letters that occur once, in their order.
Labels result_labels(std::optional<std::string_view> term, const LabelTable& table) {
  Labels labels;
  if (term) {
    labels = parse_term(*term, table.empty() ? 0 : -table.begin()->first);
    if (distinct(labels) != labels ||
        !std::ranges::all_of(labels, [&](int64_t l) { return table.contains(l); })) {
      throw InvalidModel("the result's term {:?} repeats a letter, or has one that no input has", *term);
    }
    return labels;
  }
  for (const auto& [label, row] : table) {
    if (label < 0 || row.uses == 1) labels.push_back(label);
  }
  return labels;
}

// Takes diagonals and broadcasts, so that the operand has each of its labels once and at its full extent.
Operand regular(const Operand& operand, const LabelTable& table) {
  const Labels labels = distinct(operand.labels);
  Shape shape;
  for (const int64_t label : labels) shape.push_back(table.at(label).extent);
  if (shape == operand.value->shape()) return operand;
  const Exprs at = sym::axes(shape);
  Exprs index;
  for (size_t axis = 0; axis < operand.labels.size(); ++axis) {
    const int64_t place = place_of(labels, operand.labels[axis]);
    index.push_back(ops::broadcast_position(operand.value->shape()[axis], shape[place], at[place]));
  }
  return {ops::prim::view(operand.value, std::move(shape), std::move(index)), labels};
}

// Sums over the labels that are not kept.
Operand summed(const Operand& operand, const Labels& kept) {
  Ints axes;
  Labels labels;
  for (int64_t axis = 0; axis < operand.value->rank(); ++axis) {
    if (contains(kept, operand.labels[axis])) {
      labels.push_back(operand.labels[axis]);
    } else {
      axes.push_back(axis);
    }
  }
  return {axes.empty() ? operand.value : ops::reduce(ops::kSum, operand.value, std::move(axes), false),
          labels};
}

Operand contracted(const Operand& a, const Operand& b, const Labels& needed) {
  Labels present = a.labels;
  present.insert(present.end(), b.labels.begin(), b.labels.end());
  Labels kept = distinct(needed);
  std::erase_if(kept, [&](int64_t label) { return !contains(present, label); });
  present.insert(present.begin(), kept.begin(), kept.end());
  const Labels loops = distinct(present);
  const auto loops_of = [&](const Operand& operand) {
    Ints numbers;
    for (const int64_t label : operand.labels) numbers.push_back(place_of(loops, label));
    return numbers;
  };
  return {ops::prim::contract(a.value, b.value, loops_of(a), loops_of(b), std::ssize(kept)), kept};
}

Values einsum(Node& node) {
  std::string text(node.text("equation"));
  std::erase(text, ' ');
  const std::string_view equation = text;
  const size_t arrow = equation.find("->");
  const std::vector<Operand> operands = parse_operands(equation.substr(0, arrow), node.all_inputs());
  const LabelTable table = tabulate(node, operands);
  const Labels wanted = result_labels(
      arrow == std::string_view::npos ? std::nullopt : std::optional(equation.substr(arrow + 2)), table);

  Operand result = regular(operands[0], table);
  for (size_t n = 1; n < operands.size(); ++n) {
    Labels needed = wanted;
    for (const auto& [label, row] : table) {
      if (row.last_operand > n) needed.push_back(label);
    }
    result = contracted(result, regular(operands[n], table), needed);
  }
  result = summed(result, wanted);
  Ints perm;
  for (const int64_t label : wanted) perm.push_back(place_of(result.labels, label));
  return {as_type(result.labels == wanted ? result.value : ops::transpose(result.value, perm),
                  node.input(0)->dtype())};
}

constexpr auto kRows = std::to_array<Row>({{"Einsum", 12, einsum}});

}  // namespace

std::span<const Row> einsum_rows() { return kRows; }

}  // namespace onefold::onnx
