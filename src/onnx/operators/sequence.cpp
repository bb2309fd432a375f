// Sequences and optionals.
#include "graph/sizes.h"
#include "onnx/element_type.h"
#include "onnx/operators/common.h"
#include "onnx/ports.h"
#include "ops/host.h"

namespace onefold::onnx {
namespace {

using graph::Type;

Value position(Node& node, size_t input) {
  return node.has_input(input) ? with_shape(node.input(input), {}) : nullptr;
}

int64_t element_rank(const Value& sequence) {
  if (sequence->type.kind != Type::Kind::kSequence)
    throw InvalidModel("{} is not a sequence", sequence->type.str());
  return std::ssize(sequence->type.fields[0].shape);
}

void require_rank(const Value& element, int64_t rank) {
  if (element->rank() != rank)
    throw Unsupported("the elements of a sequence have the ranks {} and {}", rank, element->rank());
}

Values construct(Node& node) {
  for (const Value& element : node.all_inputs()) require_rank(element, node.input(0)->rank());
  return {ops::sequence(node.all_inputs())};
}

// The first insertion says what rank the elements have.
Values empty(Node& node) {
  return {ops::empty_sequence(
      Type::tensor(node.has("dtype") ? dtype_of(node.integer("dtype")) : DType::kF32, {}))};
}

Values insert(Node& node) {
  const Value& x = node.input(1);
  const Value sequence =
      ops::is_empty_sequence(node.any_input(0)) ? ops::empty_sequence(x->type) : node.any_input(0);
  require_rank(x, element_rank(sequence));
  return {ops::sequence_insert(sequence, x, position(node, 2))};
}

Values erase(Node& node) { return {ops::sequence_erase(node.any_input(0), position(node, 1))}; }

Values at(Node& node) { return {ops::sequence_at(node.any_input(0), with_shape(node.input(1), {}))}; }

Values length(Node& node) { return {ops::sequence_length(node.any_input(0))}; }

Values concat(Node& node) {
  const bool new_axis = node.flag("new_axis");
  const int64_t rank = element_rank(node.any_input(0)) + (new_axis ? 1 : 0);
  return {ops::sequence_concat(node.any_input(0), normal_axis(node.integer("axis"), rank), new_axis)};
}

Values split(Node& node) {
  const Value& x = node.input(0);
  const bool keep_axis = node.flag("keepdims", true) || node.has_input(1);
  const Value lengths = node.has_input(1) ? node.input(1) : ops::literal(DType::kI64, 1);
  return {ops::sequence_split(x, lengths, normal_axis(node.integer("axis", 0), x->rank()), keep_axis)};
}

Values optional(Node& node) {
  if (node.has_input(0)) {
    node.ignore({"type"});
    return {ops::optional(node.any_input(0))};
  }
  const proto::ValueInfo& held = node.type_attribute("type");
  if (held.kind != "tensor" || !held.shape)
    throw Unsupported("an empty optional is supported only for tensors of known rank");
  return {ops::empty_optional(declared_type(held, Shape(held.shape->size(), graph::unknown_size())))};
}

bool is_optional(const Value& x) { return x->type.kind == Type::Kind::kOptional; }

// These two also take plain values.
Values has_element(Node& node) {
  if (node.has_input(0) && is_optional(node.any_input(0)))
    return {ops::optional_has_value(node.any_input(0))};
  return {ops::literal(DType::kBool, node.has_input(0) ? 1 : 0)};
}

Values get_element(Node& node) {
  const Value& x = node.any_input(0);
  return {is_optional(x) ? ops::optional_value(x) : x};
}

constexpr auto kRows = std::to_array<Row>({
    {"ConcatFromSequence", 11, concat},
    {"Optional", 15, optional},
    {"OptionalGetElement", 15, get_element},
    {"OptionalHasElement", 15, has_element},
    {"SequenceAt", 11, at},
    {"SequenceConstruct", 11, construct},
    {"SequenceEmpty", 11, empty},
    {"SequenceErase", 11, erase},
    {"SequenceInsert", 11, insert},
    {"SequenceLength", 11, length},
    {"SplitToSequence", 11, split},
});

}  // namespace

std::span<const Row> sequence_rows() { return kRows; }

}  // namespace onefold::onnx
