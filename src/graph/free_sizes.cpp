#include "graph/free_sizes.h"

#include <unordered_map>

#include "graph/sizes.h"

namespace onefold::graph {
namespace {

using Names = std::set<std::string>;

void add_symbols(const sym::Exprs& sizes, Names& names) {
  for (const sym::Expr& size : sizes) {
    sym::for_each_variable(size, [&](const sym::AtomPtr& atom) {
      if (atom->kind == sym::Atom::Kind::kSymbol) names.insert(atom->name);
    });
  }
}

void add_symbols(const Type& type, Names& names) {
  add_symbols(type.shape, names);
  if (!type.is_tuple()) return;
  for (const Type& field : type.fields) add_symbols(field, names);
}

void add_symbols(const Attrs& attrs, Names& names) {
  for (const auto& [key, value] : attrs.entries()) {
    if (const auto* sizes = std::get_if<sym::Exprs>(&value)) add_symbols(*sizes, names);
  }
}

const Names& free_in(const Function& function, std::unordered_map<const Function*, Names>& known) {
  if (const auto found = known.find(&function); found != known.end()) return found->second;
  Names used;
  Names bound;
  add_symbols(entry_sizes(types_of(function.params)), bound);
  add_symbols(function.attrs, bound);  // A loop function lists the sizes that it takes.
  for (const Value& param : function.params) add_symbols(param->type, used);
  for (const Check& check : function.checks) add_symbols(sym::Exprs{check.nonnegative}, used);
  for (const Value& node : function.nodes) {
    add_symbols(bound_sizes(*node), bound);
    add_symbols(node->type, used);
    add_symbols(node->attrs, used);
    for (const FunctionPtr& inner : functions_in(*node)) used.merge(Names(free_in(*inner, known)));
  }
  for (const std::string& name : bound) used.erase(name);
  return known[&function] = std::move(used);
}

}  // namespace

std::set<std::string> free_sizes(const Function& function) {
  std::unordered_map<const Function*, Names> known;
  return free_in(function, known);
}

}  // namespace onefold::graph
