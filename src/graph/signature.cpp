#include "graph/signature.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <mutex>
#include <unordered_map>

#include "base/error.h"
#include "base/spelling.h"

namespace onefold::graph {
namespace {

constexpr auto kKindNames = std::to_array<std::string_view>(
    {"int", "float", "string", "dtype", "ints", "sizes", "tensor", "function", "type", "flag"});
static_assert(std::variant_size_v<Attr> == static_cast<size_t>(AttrKind::kFlag));

std::string_view trimmed(std::string_view text) {
  while (text.starts_with(' ')) text.remove_prefix(1);
  while (text.ends_with(' ')) text.remove_suffix(1);
  return text;
}

std::pair<std::string_view, std::string_view> cut(std::string_view text, char separator) {
  const size_t at = std::min(text.find(separator), text.size());
  return {trimmed(text.substr(0, at)), trimmed(text.substr(std::min(at + 1, text.size())))};
}

// Splits at the commas that lie outside brackets and quotes.
std::vector<std::string_view> items_of(std::string_view text) {
  std::vector<std::string_view> items;
  bool in_list = false;
  bool in_string = false;
  size_t start = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '"') in_string = !in_string;
    if (in_string) continue;
    if (text[i] == '[' || text[i] == ']') in_list = text[i] == '[';
    if (text[i] == ',' && !in_list) items.push_back(trimmed(text.substr(start, i - start)));
    if (text[i] == ',' && !in_list) start = i + 1;
  }
  if (!trimmed(text).empty()) items.push_back(trimmed(text.substr(start)));
  return items;
}

bool take_suffix(std::string_view& text, std::string_view suffix) {
  if (!text.ends_with(suffix)) return false;
  text.remove_suffix(suffix.size());
  return true;
}

std::string checked_name(std::string_view text) {
  if (!is_identifier(text)) throw InvalidInput("'{}' is not a name", text);
  return std::string(text);
}

template <typename T>
T number_from(std::string_view text) {
  T value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end()) throw InvalidInput("'{}' is not a fitting number", text);
  return value;
}

Attr default_from(std::string_view text, AttrKind kind) {
  const auto enclosed = [&](char open, char close) {
    return text.size() >= 2 && text.front() == open && text.back() == close;
  };
  if (kind == AttrKind::kInt) return number_from<int64_t>(text);
  if (kind == AttrKind::kFloat) return number_from<double>(text);
  if (kind == AttrKind::kFlag && (text == "true" || text == "false")) return int64_t{text == "true"};
  if (kind == AttrKind::kString && enclosed('"', '"')) return std::string(text.substr(1, text.size() - 2));
  if (const auto dtype = parse_dtype(text); dtype && kind == AttrKind::kDType) return *dtype;
  if ((kind == AttrKind::kInts || kind == AttrKind::kSizes) && enclosed('[', ']')) {
    Ints list;
    for (const auto item : items_of(text.substr(1, text.size() - 2)))
      list.push_back(number_from<int64_t>(item));
    return kind == AttrKind::kInts ? Attr(list) : Attr(sym::Exprs(list.begin(), list.end()));
  }
  throw InvalidInput("{} cannot be the default of an attribute of kind {}", text, name(kind));
}

InputSpec input_from(std::string_view text) {
  const bool optional = take_suffix(text, "?");
  const bool variadic = take_suffix(text, "...");
  return {checked_name(text), optional, variadic};
}

AttrSpec attr_from(std::string_view text) {
  auto [key, rest] = cut(text, ':');
  const auto [kind_name, fallback] = cut(rest, '=');
  const auto kind = find_attr_kind(kind_name);
  if (!kind) throw InvalidInput("'{}' is not a kind of attribute", kind_name);
  const bool optional = take_suffix(key, "?");
  AttrSpec spec{checked_name(key), *kind, optional};
  if (!fallback.empty()) spec.fallback = default_from(fallback, *kind);
  return spec;
}

}  // namespace

std::string_view name(AttrKind kind) { return kKindNames.at(static_cast<size_t>(kind)); }

std::optional<AttrKind> find_attr_kind(std::string_view name) {
  const auto* const found = std::ranges::find(kKindNames, name);
  if (found == kKindNames.end()) return std::nullopt;
  return static_cast<AttrKind>(found - kKindNames.begin());
}

AttrKind kind_of(const Attr& value) { return static_cast<AttrKind>(value.index()); }

bool has_kind(const Attr& value, AttrKind kind) {
  const auto* const integer = std::get_if<int64_t>(&value);
  if (kind == AttrKind::kFlag) return integer != nullptr && (*integer == 0 || *integer == 1);
  return kind_of(value) == kind;
}

const AttrSpec* Signature::find(std::string_view name) const {
  const auto found = std::ranges::find(attrs, name, &AttrSpec::name);
  return found == attrs.end() ? nullptr : &*found;
}

Signature parse_signature(std::string_view text) try {
  const auto [inputs, attrs] = cut(text, ';');
  Signature signature;
  for (const auto item : items_of(inputs)) signature.inputs.push_back(input_from(item));
  for (const auto item : items_of(attrs)) {
    AttrSpec spec = attr_from(item);
    if (signature.find(spec.name) != nullptr) throw InvalidInput("'{}' is given twice", spec.name);
    signature.attrs.push_back(std::move(spec));
  }
  return signature;
} catch (Error& error) {
  error.add_context(fmt::format("the signature '{}'", text));
  throw;
}

const Signature& signature_of(const Op& op) {
  static std::mutex mutex;
  static std::unordered_map<std::string_view, Signature> parsed;
  const std::scoped_lock lock(mutex);
  const auto found = parsed.find(op.signature);
  if (found != parsed.end()) return found->second;
  return parsed.emplace(op.signature, parse_signature(op.signature)).first->second;
}

void require_input_count(const Op& op, size_t count) {
  const auto& inputs = signature_of(op).inputs;
  const size_t least = std::ranges::count_if(
      inputs, [](const InputSpec& input) { return !input.optional && !input.variadic; });
  if (count >= least && (count <= inputs.size() || std::ranges::any_of(inputs, &InputSpec::variadic))) return;
  throw InvalidModel("{} takes the inputs ({}), and was given {}", op.name, cut(op.signature, ';').first,
                     count);
}

const AttrSpec& attr_spec(const Op& op, std::string_view name) {
  const Signature& signature = signature_of(op);
  if (const AttrSpec* spec = signature.find(name)) return *spec;
  std::vector<std::string_view> names;
  for (const AttrSpec& spec : signature.attrs) names.push_back(spec.name);
  throw InvalidModel("{} has no attribute '{}'{}", op.name, name, suggestion(name, names));
}

Attrs complete_attrs(const Op& op, Attrs attrs) {
  for (const auto& [key, value] : attrs.entries()) {
    const AttrKind kind = attr_spec(op, key).kind;
    if (!has_kind(value, kind)) {
      throw InvalidModel("the attribute '{}' of {} must be of kind {}, not {}", key, op.name, name(kind),
                         name(kind_of(value)));
    }
  }
  for (const AttrSpec& spec : signature_of(op).attrs) {
    if (attrs.has(spec.name) || spec.optional) continue;
    if (!spec.fallback) throw InvalidModel("{} needs the attribute '{}'", op.name, spec.name);
    attrs = attrs.with(spec.name, *spec.fallback);
  }
  return attrs;
}

}  // namespace onefold::graph
