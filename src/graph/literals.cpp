#include "graph/literals.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstring>

#include "base/spelling.h"
#include "graph/sizes.h"
#include "sym/text.h"

namespace onefold::graph {
namespace {

uint64_t bits_of(DType dtype, const std::byte* element) {
  uint64_t bits = 0;
  std::memcpy(&bits, element, byte_size(dtype));
  return bits;
}

}  // namespace

std::string string_literal(std::string_view text) {
  const bool keep_high_bytes = is_utf8(text);
  std::string literal = "\"";
  for (const char c : text) {
    const auto byte = static_cast<uint8_t>(c);
    if (c == '"' || c == '\\') literal += '\\';
    if (c == '\n') {
      literal += "\\n";
    } else if (byte < 0x20 || byte == 0x7f || (byte > 0x7f && !keep_high_bytes)) {
      literal += fmt::format("\\x{:02x}", byte);
    } else {
      literal += c;
    }
  }
  return literal + '"';
}

std::string name_literal(std::string_view name) {
  return is_identifier(name) ? std::string(name) : string_literal(name);
}

std::string element_literal(DType dtype, const std::byte* element) {
  const Number number = Number::load(dtype, element);
  const uint64_t bits = bits_of(dtype, element);
  // Read as a number, it would saturate.
  if (is_narrow(dtype) && std::isinf(number.as_double())) return fmt::format("{:#x}", bits);
  if (!std::isnan(number.as_double())) return number.str();
  for (const bool negative : {false, true}) {
    const Tensor plain = Tensor::scalar(Number::from_double(dtype, std::copysign(NAN, negative ? -1 : 1)));
    if (bits_of(dtype, plain.bytes().data()) == bits) return negative ? "-nan" : "nan";
  }
  return fmt::format("{:#x}", bits);
}

std::string float_literal(double value) {
  return element_literal(DType::kF64, reinterpret_cast<const std::byte*>(&value));
}

std::string tensor_literal(const Tensor& tensor) {
  const DType dtype = tensor.dtype();
  std::vector<std::string> elements(tensor.size());
  for (size_t i = 0; i < elements.size(); ++i)
    elements[i] = element_literal(dtype, tensor.bytes().data() + (i * byte_size(dtype)));
  if (tensor.shape().empty()) return fmt::format("{}({})", name(dtype), elements[0]);
  if (!elements.empty() && std::ranges::count(elements, elements[0]) == tensor.size()) elements.resize(1);
  return fmt::format("{}{} {{{}}}", name(dtype), to_string(tensor.shape()), fmt::join(elements, ", "));
}

std::string spelled(const Type& type, const std::function<std::string(const Shape&)>& shape_text) {
  using Kind = Type::Kind;
  const std::vector<Type>& fields = type.fields;
  const auto first_fields = [&](size_t count) {
    std::string text;
    for (size_t i = 0; i < count; ++i) text += (i == 0 ? "" : ", ") + spelled(fields[i], shape_text);
    return text;
  };
  switch (type.kind) {
    case Kind::kTensor:
      return std::string(name(type.dtype)) + shape_text(type.shape);
    case Kind::kTuple:
      return "(" + first_fields(fields.size()) + ")";
    case Kind::kFunction:
      return "fn(" + first_fields(fields.size() - 1) + ") -> " + spelled(fields.back(), shape_text);
    case Kind::kReference:
      return "ref<" + first_fields(1) + ">";
    case Kind::kSequence:
      return "sequence<" + first_fields(1) + ">";
    case Kind::kOptional:
      return "optional<" + first_fields(1) + ">";
  }
  return {};
}

std::optional<size_t> axis_named(std::string_view name) {
  size_t axis = 0;
  if (!name.starts_with('i')) return std::nullopt;
  const auto [end, error] = std::from_chars(name.begin() + 1, name.end(), axis);
  return error == std::errc() && end == name.end() ? std::optional(axis) : std::nullopt;
}

std::string SizeWriter::atom(const sym::Atom& atom) {
  using enum sym::Atom::Kind;
  if (atom.kind == kIndex) return atom.name;
  if (atom.kind == kFloorDiv) return fmt::format("floor_div({}, {})", size(atom.a), size(atom.b));
  if (atom.kind != kSymbol)
    return fmt::format("{}({}, {})", atom.kind == kMin ? "min" : "max", size(atom.a), size(atom.b));
  if (atom.name == unknown_size().atom()->name) return "?";
  typical_.try_emplace(atom.name, atom.typical);
  return axis_named(atom.name) ? string_literal(atom.name) : name_literal(atom.name);
}

std::string SizeWriter::size(const sym::Expr& size) {
  return sym::spelled(size, [&](const sym::Atom& factor) { return atom(factor); });
}

std::string SizeWriter::list(const sym::Exprs& sizes) {
  std::string text;
  for (const sym::Expr& entry : sizes) text += (text.empty() ? "" : ", ") + size(entry);
  return "[" + text + "]";
}

std::string SizeWriter::sizes(const sym::Exprs& list) {
  std::map<uint64_t, sym::AtomPtr> variables;
  for (const sym::Expr& entry : list) {
    sym::for_each_variable(entry, [&](const sym::AtomPtr& variable) {
      if (variable->kind == sym::Atom::Kind::kIndex) variables.emplace(variable->id, variable);
    });
  }
  std::string bound;
  for (const auto& [id, variable] : variables)
    bound += fmt::format("{}{} < {}", bound.empty() ? "(" : ", ", variable->name, size(variable->a));
  return (bound.empty() ? "" : bound + ") -> ") + this->list(list);
}

std::string SizeWriter::type(const Type& type) {
  return spelled(type, [&](const Shape& shape) { return list(shape); });
}

std::string SizeWriter::declarations() const {
  const int64_t usual = sym::symbol("").atom()->typical;
  std::string text;
  for (const auto& [name, typical] : typical_) {
    if (typical != usual) text += fmt::format("size {} = {}\n", name_literal(name), typical);
  }
  return text;
}

}  // namespace onefold::graph
