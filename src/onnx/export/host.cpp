// Sequences, optionals, and the operators whose sizes depend on data.
#include <array>

#include "onnx/export/rule.h"

namespace onefold::onnx::writing {
namespace {

// The last input may be a position or a list of lengths, of any integer type.
Names with_positions(Step& s, size_t place, std::string_view op, const Attributes& attributes = {}) {
  if (place < s.in.size()) s.in[place] = s.out.cast(s.in[place], s.node.inputs[place]->dtype(), DType::kI64);
  return s.plain(op, attributes);
}

Names write_sequence(Step& s) {
  if (!s.in.empty()) return s.plain("SequenceConstruct");
  return s.plain("SequenceEmpty", {{"dtype", code_of(s.node.type.fields[0].dtype)}});
}

Names write_concat(Step& s) {
  const auto join = [&] {
    return s.out.node("ConcatFromSequence", {s.in[0]},
                      {{"axis", s.attr<int64_t>("axis")}, {"new_axis", s.attr<int64_t>("new_axis")}});
  };
  if (s.in.size() == 1) return {join()};
  const Name is_empty =
      s.out.node("Equal", {s.out.node("SequenceLength", {s.in[0]}), s.out.scalar(DType::kI64, 0)});
  s.out.begin_subgraph();
  Subgraph empty = s.out.end_subgraph({}, {{s.in[1], s.node.type}});
  s.out.begin_subgraph();
  Subgraph joined = s.out.end_subgraph({}, {{join(), s.node.type}});
  return {
      s.out.node("If", {is_empty}, {{"then_branch", std::move(empty)}, {"else_branch", std::move(joined)}})};
}

// An axis can be dropped only where each part has length 1, which is what ONNX does when given no lengths.
Names write_split(Step& s) {
  const int64_t keep_axis = s.attr<int64_t>("keep_axis");
  if (keep_axis == 0) s.in.resize(1);
  return with_positions(s, 1, "SplitToSequence",
                        {{"axis", s.attr<int64_t>("axis")}, {"keepdims", keep_axis}});
}

Names write_optional(Step& s) {
  return s.in.empty() ? s.plain("Optional", {{"type", s.node.type.fields[0]}}) : s.plain("Optional");
}

Names write_read_sizes(Step& s) {
  const Name shape = s.out.node("Concat", {s.out.integers({0}), s.in[0]}, {{"axis", int64_t{0}}});
  return {s.out.node("Expand", {s.out.scalar(s.node.dtype(), 0), shape})};
}

Names write_argsort(Step& s) {
  const int64_t axis = s.attr<int64_t>("axis");
  const Names inputs{s.in[0], s.sizes.list({s.node.shape()[axis]})};
  return {s.out.nodes("TopK", inputs, {{"axis", axis}, {"largest", s.attr<int64_t>("descending")}}, 2)[1]};
}

// Dropout tosses a coin for each bit: ONNX Runtime has no other random operator at this opset.
Names write_random_key(Step& s) {
  constexpr int64_t kBits = 53;
  Ints powers;
  for (int64_t bit = 0; bit < kBits; ++bit) powers.push_back(int64_t{1} << bit);
  const int64_t seed = s.attr<int64_t>("seed");
  const Name bits = s.out.cast(s.out.integers(powers), DType::kI64, DType::kF64);
  const Name kept =
      s.out.nodes("Dropout", {bits, s.out.scalar(DType::kF64, 0.5), s.out.scalar(DType::kBool, 1)},
                  seed < 0 ? Attributes() : Attributes{{"seed", seed}}, 2)[0];
  return {s.out.cast(s.out.node("ReduceSum", {kept}, {{"keepdims", int64_t{0}}}), DType::kF64, DType::kU64)};
}

Names write_unique(Step& s) {
  const Name x = s.out.cast(s.in[0], s.dtype, is_float(s.dtype) ? DType::kF64 : DType::kI64);
  const Names all = s.out.nodes(
      "Unique", {x}, {{"axis", s.attr<int64_t>("axis")}, {"sorted", s.attr<int64_t>("sorted")}}, 3);
  return {all[1], all[2]};
}

Names write_suppression(Step& s) {
  return s.plain("NonMaxSuppression", {{"center_point_box", s.attr<int64_t>("centered")}});
}

// Runtimes want a batch axis.
Names write_fourier(Step& s) {
  const Name first = s.out.integers({0});
  const Name batch = s.out.node("Unsqueeze", {s.in[0], first});
  return {
      s.out.node("Squeeze", {s.out.node("DFT", {batch}, {{"inverse", s.attr<int64_t>("inverse")}}), first})};
}

constexpr auto kRules = std::to_array<Rule>({
    {"sequence", write_sequence},
    {"sequence_insert", [](Step& s) { return with_positions(s, 2, "SequenceInsert"); }},
    {"sequence_erase", [](Step& s) { return with_positions(s, 1, "SequenceErase"); }},
    {"sequence_at", [](Step& s) { return with_positions(s, 1, "SequenceAt"); }},
    {"sequence_length", [](Step& s) { return s.plain("SequenceLength"); }},
    {"sequence_concat", write_concat},
    {"sequence_split", write_split},
    {"optional", write_optional},
    {"optional_has_value", [](Step& s) { return s.plain("OptionalHasElement"); }},
    {"optional_value", [](Step& s) { return s.plain("OptionalGetElement"); }},
    {"read_sizes", write_read_sizes},
    {"nonzero",
     [](Step& s) { return Names{s.out.node("NonZero", {s.out.cast(s.in[0], s.dtype, DType::kBool)})}; }},
    {"random_key", write_random_key},
    {"unique", write_unique},
    {"non_max_suppression", write_suppression},
    {"determinant", [](Step& s) { return s.plain("Det"); }, true},
    {"fourier", write_fourier, true},
    {"argsort", write_argsort, true},
});

}  // namespace

std::span<const Rule> host_rules() { return kRules; }

}  // namespace onefold::onnx::writing
