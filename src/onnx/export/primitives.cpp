// The primitives, but for map.
#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.h"
#include "onnx/export/rule.h"
#include "ops/prefix.h"
#include "ops/primitives.h"
#include "ops/rules.h"

namespace onefold::onnx::writing {
namespace {

using graph::Shape;

Name reshape(Step& s, const Name& x, const Shape& shape) {
  return s.out.node("Reshape", {x, s.sizes.list(shape)}, {{"allowzero", int64_t{1}}});
}

Names write_dims(Step& s) {
  const Name values = reshape(s, s.sizes.list(s.attr<sym::Exprs>("values")), s.node.shape());
  return {s.out.cast(values, DType::kI64, s.node.dtype())};
}

Names write_iota(Step& s) {
  return {
      s.out.cast(s.sizes.over(s.attr<sym::Exprs>("value")[0], s.node.shape()), DType::kI64, s.node.dtype())};
}

// For each axis of the input, the one axis of the result that moves along it, or -1 for none. Nothing if the
// axes are entangled, as in a sliding window or a diagonal.
std::optional<Ints> moving_axes(const sym::Exprs& index) {
  Ints moving;
  for (const sym::Expr& entry : index) {
    const Ints axes = axes_in(entry);
    if (axes.size() > 1 || (!axes.empty() && std::ranges::count(moving, axes[0]) != 0)) return std::nullopt;
    moving.push_back(axes.empty() ? -1 : axes[0]);
  }
  return moving;
}

// Slices, transposes and broadcasts need no index as large as the result.
Name view_by_axes(Step& s, const sym::Exprs& index, const Ints& moving) {
  const Shape& shape = s.node.shape();
  const sym::Exprs own = sym::axes(s.input_shape(0));
  Name x = s.in[0];
  Shape reached(shape.size(), 1);
  for (int64_t axis = 0; axis < std::ssize(index); ++axis) {
    const bool moves = moving[axis] >= 0;
    if (moves) reached[moving[axis]] = shape[moving[axis]];
    const bool whole = moves ? index[axis].atom() != nullptr && index[axis].atom()->is_variable() &&
                                   shape[moving[axis]] == s.input_shape(0)[axis]
                             : own[axis] == 0;
    if (!whole) x = s.out.node("Gather", {x, s.sizes.line(index[axis])}, {{"axis", axis}});
  }
  Ints moved = moving;
  std::erase(moved, -1);
  if (!std::ranges::is_sorted(moved)) {
    Ints perm = ops::range(0, std::ssize(index));
    std::ranges::sort(perm, {}, [&](int64_t axis) { return std::pair(moving[axis], axis); });
    x = s.out.node("Transpose", {x}, {{"perm", perm}});
  }
  x = reshape(s, x, reached);
  return reached == shape ? x : s.out.node("Expand", {x, s.sizes.list(shape)});
}

Names write_view(Step& s) {
  const Shape& shape = s.node.shape();
  const Shape& from = s.input_shape(0);
  if (sym::product(shape) == 0)
    return {s.out.node("Expand", {s.out.scalar(s.node.dtype(), 0), s.sizes.list(shape)})};
  const auto& index = s.attr<sym::Exprs>("index");
  const sym::Expr offset = sym::flatten(index, from);
  if (offset == sym::flatten(sym::axes(shape), shape) && sym::product(from) == sym::product(shape))
    return {reshape(s, s.in[0], shape)};
  if (const std::optional<Ints> moving = moving_axes(index)) return {view_by_axes(s, index, *moving)};
  return {s.out.node("Gather", {reshape(s, s.in[0], {sym::product(from)}), s.sizes.over(offset, shape)})};
}

Names write_pad(Step& s) {
  if (s.node.rank() == 0) return {s.in[0]};
  Shape amounts = s.attr<Shape>("before");
  std::ranges::copy(s.attr<Shape>("after"), std::back_inserter(amounts));
  return {s.out.node("Pad", {s.in[0], s.sizes.list(amounts), s.in[1]})};
}

Names write_gather(Step& s) {
  const auto& axes = s.attr<Ints>("axes");
  const auto& index = s.attr<sym::Exprs>("index");
  const Name last_axis = s.out.integers({s.node.rank()});
  Names columns;
  for (int64_t axis = 0; axis < std::ssize(index); ++axis) {
    const size_t input = 1 + (std::ranges::find(axes, axis) - axes.begin());
    const Name coordinate = input < s.in.size()
                                ? s.out.cast(s.in[input], s.node.inputs[input]->dtype(), DType::kI64)
                                : s.sizes.over(index[axis], s.node.shape());
    columns.push_back(s.out.node("Unsqueeze", {coordinate, last_axis}));
  }
  return {s.out.node("GatherND", {s.in[0], s.out.node("Concat", columns, {{"axis", s.node.rank()}})})};
}

Names write_scatter(Step& s) {
  static const std::map<std::string, std::string> kReductions{
      {"", "none"}, {"add", "add"}, {"multiply", "mul"}, {"maximum", "max"}, {"minimum", "min"}};
  std::string op = s.node.attrs.has("op") ? s.attr<std::string>("op") : "";
  if (s.dtype == DType::kBool && op == "bitwise_or") op = "add";
  if (s.dtype == DType::kBool && op == "bitwise_and") op = "multiply";
  if (!kReductions.contains(op)) throw Unsupported("ONNX cannot scatter by {}", op);
  const Name indices = s.out.cast(s.in[1], s.node.inputs[1]->dtype(), DType::kI64);
  s.in[1] = s.out.node("Expand", {indices, s.sizes.list(s.input_shape(2))});
  return s.plain("ScatterElements", {{"axis", s.attr<int64_t>("axis")}, {"reduction", kReductions.at(op)}});
}

Name prefix_step(Step& s, const Name& a, const Name& b) {
  const auto& op = s.attr<std::string>("op");
  if (op == "multiply") return s.out.node("Mul", {a, b});
  const Name low = s.out.node("Min", {a, b});
  const Name high = s.out.node("Max", {a, b});
  if (op != ops::prim::kLogAddExp) return op == "minimum" ? low : high;
  const Name gap = s.out.node(
      "Where", {s.out.node("Equal", {a, b}), s.out.scalar(s.dtype, 0), s.out.node("Sub", {low, high})});
  const Name sum = s.out.node("Add", {s.out.node("Exp", {gap}), s.out.scalar(s.dtype, 1)});
  return s.out.node("Add", {high, s.out.node("Log", {sum})});
}

Names write_prefix(Step& s) {
  const int64_t axis = s.attr<int64_t>("axis");
  const int64_t exclusive = s.attr<int64_t>("exclusive");
  const int64_t reverse = s.attr<int64_t>("reverse");
  if (s.attr<std::string>("op") == "add") {
    s.in.push_back(s.out.scalar(DType::kI64, static_cast<double>(axis)));
    return s.plain("CumSum", {{"exclusive", exclusive}, {"reverse", reverse}});
  }
  Shape across = s.node.shape();
  across.erase(across.begin() + axis);
  const graph::Type type = graph::Type::tensor(s.dtype, across);
  const Number identity = ops::prim::prefix_identity(s.node, s.node.dtype()).cast(s.dtype);
  const Name start = s.out.node("Expand", {s.out.constant(Tensor::scalar(identity)), s.sizes.list(across)});
  const Name total = s.out.fresh_name();
  const Name term = s.out.fresh_name();
  s.out.begin_subgraph();
  const Name next = prefix_step(s, total, term);
  Subgraph body = s.out.end_subgraph({{total, type}, {term, type}},
                                     {{next, type}, {exclusive != 0 ? total : next, type}});
  return {s.out.nodes("Scan", {start, s.in[0]},
                      {{"body", std::move(body)},
                       {"num_scan_inputs", int64_t{1}},
                       {"scan_input_axes", Ints{axis}},
                       {"scan_input_directions", Ints{reverse}},
                       {"scan_output_axes", Ints{axis}},
                       {"scan_output_directions", Ints{reverse}}},
                      2)[1]};
}

Names write_reduce(Step& s) {
  const auto& op = s.attr<std::string>("op");
  const bool on_flags = s.node.dtype() == DType::kBool;
  if (op == "add" || op == "multiply")
    return write_reduction(s, op == "add" ? "ReduceSum" : "ReduceProd", true);
  if (op == "minimum" || (op == "bitwise_and" && on_flags)) return write_reduction(s, "ReduceMin", true);
  if (op == "maximum" || op == "larger" || on_flags) return write_reduction(s, "ReduceMax", true);
  throw Unsupported("ONNX cannot reduce integers by {}", op);
}

Names write_contract(Step& s) {
  constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
  const auto term = [&](const Ints& loops) {
    std::string letters;
    for (const int64_t loop : loops) {
      if (loop >= std::ssize(kLetters)) throw Unsupported("Einsum has at most {} loops", kLetters.size());
      letters += kLetters[loop];
    }
    return letters;
  };
  return s.plain("Einsum", {{"equation", fmt::format("{},{}->{}", term(s.attr<Ints>("a_loops")),
                                                     term(s.attr<Ints>("b_loops")),
                                                     term(ops::range(0, s.node.rank())))}});
}

// Our conversions to integers saturate, and ONNX's are undefined out of range. The largest 64-bit integers
// are not float64 values, so there the bound is the last one below them.
Names write_convert(Step& s) {
  const DType to = s.node.dtype();
  if (!is_float(s.dtype) || !is_integer(to)) return {s.out.cast(s.in[0], s.dtype, to)};
  const auto real = [&](double value) { return s.out.scalar(DType::kF64, value); };
  const double lowest = Number::from_double(to, -INFINITY).as_double();
  const double highest = Number::from_double(to, INFINITY).as_double();
  Name x = s.out.cast(s.in[0], s.dtype, DType::kF64);
  x = s.out.node("Where", {s.out.node("IsNaN", {x}), real(0), x});
  x = s.out.node("Max", {x, real(lowest)});
  x = s.out.node("Min", {x, real(byte_size(to) == 8 ? std::nextafter(highest, 0) : highest)});
  return {s.out.cast(x, DType::kF64, to)};
}

constexpr auto kRules = std::to_array<Rule>({
    {"constant", [](Step& s) { return Names{s.out.constant(s.attr<Tensor>("value"))}; }},
    {"dims", write_dims},
    {"iota", write_iota},
    {"convert", write_convert},
    {"view", write_view},
    {"pad", write_pad, true},
    {"concat", [](Step& s) { return s.plain("Concat", {{"axis", s.attr<int64_t>("axis")}}); }},
    {"gather", write_gather},
    {"scatter", write_scatter},
    {"prefix", write_prefix, true},
    {"reduce", write_reduce, true},
    {"contract", write_contract, true},
});

}  // namespace

Names write_reduction(Step& step, std::string_view op, bool keepdims) {
  const auto& axes = step.attr<Ints>("axes");
  if (axes.empty()) return step.in;
  const Name result =
      step.out.node(op, {step.in[0], step.out.integers(axes)}, {{"keepdims", int64_t{keepdims}}});
  // Over no elements, a widened type would give its own extreme.
  const DType narrow = step.node.dtype();
  const bool is_min = op == "ReduceMin";
  if (is_float(narrow) || narrow == step.dtype || (!is_min && op != "ReduceMax")) return {result};
  const Number extreme = scalar::identity(is_min ? scalar::Op::kMinimum : scalar::Op::kMaximum, narrow);
  return {step.out.node(is_min ? "Min" : "Max", {result, step.out.scalar(step.dtype, extreme.as_double())})};
}

std::span<const Rule> primitive_rules() { return kRules; }

}  // namespace onefold::onnx::writing
