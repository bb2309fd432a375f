#include "graph/print.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "base/integer.h"
#include "graph/control.h"
#include "graph/effects.h"
#include "graph/equal.h"
#include "graph/literals.h"
#include "graph/signature.h"
#include "graph/sizes.h"
#include "graph/structure.h"

namespace onefold::graph {
namespace {

// A tensor with no more elements than this is written out in place.
constexpr int64_t kShownElements = 64;
constexpr int64_t kWeightAlignment = 64;
constexpr size_t kHexBytesInLine = 64;

std::string joined(const std::vector<std::string>& parts) { return fmt::to_string(fmt::join(parts, ", ")); }

std::string origin_clause(const Origin& origin) {
  std::string text;
  for (const std::string& name : origin) text += (text.empty() ? " from " : ", ") + string_literal(name);
  return text;
}

class Printer {
 public:
  explicit Printer(const Module& module) {
    for (const auto& [name, function] : module.functions) {
      globals_.emplace(name, type_of(*function));
      count_uses(*function);
    }
  }
  explicit Printer(const Function& function) { count_uses(function); }

  // `label` follows the word "function".
  std::string function(const Function& function, const std::string& label, const Type* declared = nullptr) {
    Names outer = std::exchange(names_, {});
    std::string text = fmt::format("function{}({})", label, parameters(function.params));
    if (declared != nullptr) text += " -> " + sizes_.type(declared->fields.back());
    if (!function.attrs.entries().empty()) text += fmt::format(" with({})", function_attrs(function.attrs));
    indent_ += "  ";
    text += " {\n" + body(function);
    indent_.resize(indent_.size() - 2);
    names_ = std::move(outer);
    return text + indent_ + "}";
  }

  Listing listing(const Module& module) {
    std::string functions;
    for (const auto& [name, definition] : module.functions)
      functions += "\n" + function(*definition, " " + name_literal(name), &globals_.at(name)) + "\n";
    std::vector<std::string> outputs;
    for (const std::string& name : module.output_names) outputs.push_back(name_literal(name));
    const std::string outputs_line = outputs.empty() ? "" : fmt::format("outputs {}\n", joined(outputs));
    return {sizes_.declarations() + outputs_line + functions, std::move(weights_)};
  }

 private:
  using Names = std::unordered_map<const Node*, std::string>;

  void count_uses(const Function& function) {
    for (const Value& node : function.nodes) {
      for (const FunctionPtr& inner : functions_in(*node)) {
        if (++function_uses_[inner.get()] == 1) count_uses(*inner);
      }
    }
  }

  // Two parameters may have one name. The later ones get another, which the text then takes back.
  std::string parameters(const Values& params) {
    std::unordered_set<std::string> taken;
    std::vector<std::string> parts;
    for (const Value& param : params) {
      const auto& name = param->attrs.get<std::string>("name");
      std::string label = name;
      while (!taken.insert(label).second) label += fmt::format("_{}", parts.size());
      const std::string& written = names_[param.get()] = "%" + name_literal(label);
      parts.push_back(fmt::format("{}{}: {}", written, label == name ? "" : " as " + string_literal(name),
                                  sizes_.type(param->type)));
    }
    return joined(parts);
  }

  // The order of the lines gives that of the effects, so the node that lists them is not written.
  std::string body(const Function& function) {
    std::string text;
    for (const Check& check : function.checks) {
      text += fmt::format("{}check {} >= 0, {}\n", indent_, sizes_.size(check.nonnegative),
                          string_literal(check.message));
    }
    const Value& result = function.result->is(kAfter) ? function.result->inputs.back() : function.result;
    const std::unordered_set<const Node*> in_place = leaves_in_place(function, result);
    size_t number = 0;
    for (const Value& node : function.nodes) {
      if (node == function.result && node != result) continue;
      const std::optional<std::string> leaf = short_form(node);
      if (leaf && in_place.contains(node.get())) {
        names_[node.get()] = *leaf;
        continue;
      }
      const std::string value =
          leaf ? " = " + *leaf : ": " + sizes_.type(node->type) + " = " + operation(*node);
      const std::string& name = names_[node.get()] = fmt::format("%{}", number++);
      text += fmt::format("{}{}{}{}\n", indent_, name, value, origin_clause(node->origin));
    }
    return text + fmt::format("{}return {}\n", indent_, name_of(result));
  }

  // Scalars and globals that can stand where they are used, since they have their one user's origin.
  static std::unordered_set<const Node*> leaves_in_place(const Function& function, const Value& result) {
    std::unordered_set<const Node*> used{result.get()};
    std::unordered_set<const Node*> leaves;
    for (const Value& node : function.nodes) {
      for (const Value& input : node->inputs) {
        const bool is_scalar = input->is(kConstant) && input->rank() == 0;
        if (!is_scalar && !input->is(kGlobal)) continue;
        if (used.insert(input.get()).second && input->origin == node->origin) {
          leaves.insert(input.get());
        } else {
          leaves.erase(input.get());
        }
      }
    }
    return leaves;
  }

  std::optional<std::string> short_form(const Value& node) {
    if (node->is(kConstant) && node->attrs.entries().size() == 1) return text_of(*constant_value(node));
    if (!node->is(kGlobal) || node->attrs.entries().size() != 2) return std::nullopt;
    const auto found = globals_.find(node->attrs.get<std::string>("name"));
    if (found == globals_.end() || found->second != node->type) return std::nullopt;
    return "@" + name_literal(found->first);
  }

  // A value from outside the function has no name: the text must still help to find that fault.
  std::string name_of(const Value& node) const {
    const auto found = names_.find(node.get());
    return found == names_.end() ? "%?" : found->second;
  }

  std::string operation(const Node& node) {
    std::vector<std::string> arguments;
    for (const Value& input : node.inputs) arguments.push_back(name_of(input));
    const Signature& signature = signature_of(*node.op);
    for (const AttrSpec& spec : signature.attrs) {
      const auto found = std::ranges::find(node.attrs.entries(), spec.name, &Attrs::Entry::first);
      if (found == node.attrs.entries().end()) {
        if (spec.fallback) arguments.push_back(spec.name + "=none");
      } else if (!has_kind(found->second, spec.kind)) {
        arguments.push_back(with_kind(*found));
      } else if (!spec.fallback || !structural_equal(*spec.fallback, found->second)) {
        arguments.push_back(spec.name + "=" + value_of(found->second, spec.kind));
      }
    }
    for (const Attrs::Entry& entry : node.attrs.entries()) {
      if (signature.find(entry.first) == nullptr) arguments.push_back(with_kind(entry));
    }
    return fmt::format("{}({})", node.op->name, joined(arguments));
  }

  std::string function_attrs(const Attrs& attrs) {
    std::vector<std::string> parts;
    for (const Attrs::Entry& entry : attrs.entries()) {
      const AttrKind kind = kind_of(entry.second);
      const bool evident = kind == AttrKind::kInt || kind == AttrKind::kString;
      parts.push_back(evident ? name_literal(entry.first) + "=" + value_of(entry.second, kind)
                              : with_kind(entry));
    }
    return joined(parts);
  }

  std::string with_kind(const Attrs::Entry& entry) {
    const AttrKind kind = kind_of(entry.second);
    return fmt::format("{}: {} = {}", name_literal(entry.first), name(kind), value_of(entry.second, kind));
  }

  std::string value_of(const Attr& value, AttrKind kind) {
    if (kind == AttrKind::kFlag) return std::get<int64_t>(value) != 0 ? "true" : "false";
    return std::visit([&](const auto& alternative) { return text_of(alternative); }, value);
  }

  // One for each kind of attribute. Parser::attribute_value, in src/ofir, reads them.
  static std::string text_of(int64_t value) { return std::to_string(value); }
  static std::string text_of(double value) { return float_literal(value); }
  static std::string text_of(const std::string& value) { return string_literal(value); }
  static std::string text_of(DType value) { return std::string(name(value)); }
  static std::string text_of(const Ints& values) { return onefold::to_string(values); }
  std::string text_of(const sym::Exprs& values) { return sizes_.sizes(values); }
  std::string text_of(const Type& value) { return sizes_.type(value); }

  std::string text_of(const Tensor& value) {
    if (value.size() <= kShownElements) return tensor_literal(value);
    return fmt::format("{}{} at {}", name(value.dtype()), onefold::to_string(value.shape()),
                       place(value.bytes()));
  }

  // A function that several nodes share is written once: copies could grow exponentially with the nesting.
  std::string text_of(const FunctionPtr& inner) {
    if (function_uses_[inner.get()] <= 1) return function(*inner, "");
    const auto [entry, is_new] = labels_.try_emplace(inner.get(), fmt::format("${}", labels_.size()));
    return is_new ? function(*inner, " " + entry->second) : entry->second;
  }

  int64_t place(const Bytes& bytes) {
    static constexpr std::array<char, kWeightAlignment> kZeros{};
    const auto [entry, is_new] = offsets_.try_emplace({bytes.data(), bytes.size()}, weight_bytes_);
    if (!is_new) return entry->second;
    const int64_t end = weight_bytes_ + std::ssize(bytes);
    weight_bytes_ = round_up(end, kWeightAlignment);
    weights_.push_back(bytes);
    if (weight_bytes_ != end) weights_.emplace_back(nullptr, kZeros.data(), weight_bytes_ - end);
    return entry->second;
  }

  std::map<std::string, Type> globals_;
  std::unordered_map<const Function*, int64_t> function_uses_;
  std::unordered_map<const Function*, std::string> labels_;
  SizeWriter sizes_;
  std::string indent_;
  Names names_;

  std::vector<Bytes> weights_;
  std::map<std::pair<const std::byte*, size_t>, int64_t> offsets_;
  int64_t weight_bytes_ = 0;
};

// In capitals, so that a search of the text for an operator such as add finds nothing here.
void append_hex(std::string& text, const std::vector<Bytes>& pieces) {
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  size_t total = 0;
  for (const Bytes& piece : pieces) total += piece.size();
  size_t at = text.size();
  text.resize(at + (2 * total) + ((total + kHexBytesInLine - 1) / kHexBytesInLine), '\n');
  char* const out = text.data();
  size_t count = 0;
  for (const Bytes& piece : pieces) {
    for (const char c : piece.view()) {
      out[at++] = kDigits[static_cast<uint8_t>(c) >> 4];
      out[at++] = kDigits[c & 15];
      if (++count % kHexBytesInLine == 0) ++at;
    }
  }
}

}  // namespace

std::string Listing::text(std::string_view weights_line) const {
  return fmt::format("ofir {}\n{}{}{}", kTextVersion, weights_line, weights_line.empty() ? "" : "\n", body);
}

Listing list_module(const Module& module) { return Printer(module).listing(module); }

std::string to_string(const Module& module) {
  const Listing listing = list_module(module);
  std::string text = listing.text();
  if (listing.weights.empty()) return text;
  text += kWeightsMark;
  append_hex(text, listing.weights);
  return text;
}

std::string to_string(const Function& function) { return Printer(function).function(function, "") + "\n"; }

}  // namespace onefold::graph
