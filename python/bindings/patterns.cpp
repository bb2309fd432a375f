// The pattern language, its registry, and rewriting.
#include "base/error.h"
#include "gil.h"
#include "ops/registry.h"
#include "passes.h"
#include "pattern/rewrite.h"

namespace onefold::python {

template <>
struct Convert<pattern::Match> {
  static nb::object to(const pattern::Match& match) {
    return tuple_of(match.root(), match.captures(), match.calls());
  }
};

namespace {

using graph::Value;
using pattern::Entry;
using pattern::Match;
using pattern::Operands;
using pattern::Pattern;

Pattern call(const std::string& name, Operands operands, const nb::object& attrs) {
  const graph::Op& op = ops::get_op(name);
  if (operands) graph::require_input_count(op, operands->size());
  Pattern result = pattern::call(op, std::move(operands));
  const graph::Attrs wanted = attrs_for(op, attrs);
  for (const auto& [key, value] : wanted.entries()) result = result.with_attr(key, value);
  return result;
}

Pattern where(const Pattern& given, const Callback& test) {
  return given.where([test](const Value& node) { return test.call<bool>(node); });
}

Entry make_entry(std::string name, const Pattern& given, const std::optional<Callback>& check,
                 const std::vector<std::string>& needs, const std::vector<Callback>& tests) {
  if (name.empty()) throw InvalidInput("a pattern's entry needs a name");
  Entry entry{std::move(name), given};
  const auto as_check = [](const Callback& test) {
    return [test](const Match& match) { return test.call<bool>(match); };
  };
  if (check) entry.check = as_check(*check);
  for (size_t i = 0; i < needs.size(); ++i) entry.requirements.push_back({needs[i], as_check(tests.at(i))});
  return entry;
}

nb::object describe_entry(const Entry& entry) {
  std::vector<std::string> needs;
  for (const pattern::Requirement& requirement : entry.requirements) needs.push_back(requirement.what);
  return tuple_of(entry.name, entry.pattern, needs);
}

graph::Module rewrite(const Pattern& given, const Callback& callback, graph::Module module, bool repeat) {
  const auto replace = [&](const Match& match) {
    return callback.call<std::optional<Value>>(match).value_or(nullptr);
  };
  return pattern::rewrite(given, replace, std::move(module), repeat);
}

}  // namespace

void define_patterns(nb::module_& module) {
  using Sizes = std::vector<std::optional<sym::Expr>>;
  def(module, "pattern_any", +[] { return pattern::any(); });
  def(module, "pattern_constant", pattern::constant);
  def(module, "pattern_parameter", pattern::parameter);
  def(
      module, "pattern_scalar",
      +[](std::optional<double> value) { return value ? pattern::scalar(*value) : pattern::scalar(); });
  def(module, "pattern_call", call);
  def(module, "pattern_call_function", pattern::call_function);
  def(module, "pattern_either", pattern::either);
  def(module, "pattern_not", pattern::is_not);
  def(
      module, "pattern_named",
      +[](const Pattern& given, std::string name) { return given.as(std::move(name)); });
  def(module, "pattern_where", where);
  def(module, "pattern_dtype", +[](const Pattern& given, DType dtype) { return given.with_dtype(dtype); });
  def(
      module, "pattern_shape",
      +[](const Pattern& given, Sizes sizes) { return given.with_sizes(std::move(sizes)); });
  def(
      module, "pattern_match",
      +[](const Pattern& given, const Value& node) { return to_python(given.match(node)); });
  def(module, "rewrite", rewrite);

  def(module, "make_entry", make_entry);
  def(module, "describe_entry", describe_entry);
  def(module, "register_patterns", pattern::register_patterns);
  def(
      module, "registered_patterns",
      +[](const std::string& prefix) { return pattern::registered_patterns(prefix); });
  def(
      module, "unregister_patterns",
      +[](const std::string& prefix) { pattern::unregister_patterns(prefix); });
}

}  // namespace onefold::python
