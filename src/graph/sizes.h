// Where symbolic sizes get their values.
//
// A symbol that stands alone as a size of a parameter, or of a field of one, is bound from the argument each
// time that the function is entered. A node binds the sizes of its result that are known only at run time. A
// nested function also sees the sizes of the function around it. Every tensor that enters a function, or that
// a call gives back, is checked against its type then.
#pragma once

#include "graph/function.h"

namespace onefold::graph {

// Stands for any size, in what a type rule gives and inside function, reference, sequence and optional types.
// It is written "?". No tensor value has it.
const sym::Expr& unknown_size();
// A symbol that no other call gives.
sym::Expr fresh_size();
bool is_fresh_size(const sym::Expr& size);
// For a symbol that was read from a text: fresh_size() will not give its name.
void reserve_size_name(std::string_view name);
// Puts fresh symbols for the unknown sizes of a tensor, or of a tuple's tensors, and adds them to `made`.
Type with_fresh_sizes(Type type, sym::Exprs& made);

// A node that binds sizes has its type in the first attribute, and the new symbols in the second. Its
// operator is opaque.
inline constexpr std::string_view kResultKey = "result";
inline constexpr std::string_view kBindsKey = "binds";
const sym::Exprs& bound_sizes(const Node& node);
// What make() does with the result of a type rule: adds these attributes if it has to, and obeys them.
void name_unknown_sizes(Type& type, Attrs& attrs);

// The symbols that parameters of these types bind, and the values that arguments give them.
sym::Exprs entry_sizes(const std::vector<Type>& params);
sym::Bindings bind_sizes(const std::vector<Type>& params, const std::vector<Type>& arguments);
Type substitute(const Type& type, const sym::Bindings& bindings);

// Each size that depends on one of the symbols becomes unknown.
Type forget_sizes(Type type, const sym::Exprs& symbols);
// Sizes that differ become unknown. Throws InvalidModel, which names `what`, if anything else differs.
Type common_type(const Type& a, const Type& b, std::string_view what);
// As callers see it: a size of the result that the body binds is unknown.
Type type_of(const Function& function);

}  // namespace onefold::graph
