// How the objects of the IR cross into Python, and the parts of the extension module.
#pragma once

#include "graph/function.h"
#include "graph/signature.h"
#include "interop.h"

namespace onefold::python {

template <>
inline constexpr const char* kClassOf<graph::Type> = "onefold.ir.Type";
template <>
inline constexpr const char* kClassOf<graph::Value> = "onefold.ir.Value";
template <>
inline constexpr const char* kClassOf<graph::FunctionPtr> = "onefold.ir.Function";
template <>
inline constexpr const char* kClassOf<graph::Module> = "onefold.ir.Module";

ONEFOLD_CONVERT(sym::Expr);     // An int, an ir.Size, or on the way in the name of a symbol.
ONEFOLD_CONVERT(graph::Attrs);  // Each one's kind follows from its Python type.

// As the operator's signature has them.
graph::Attrs attrs_for(const graph::Op& op, nb::handle attrs);
nb::object attrs_to_python(const graph::Op& op, const graph::Attrs& attrs);
nb::object attr_to_python(const graph::Attr& value, graph::AttrKind kind);

// These give their argument back, or refuse what would make a later walk overflow the stack, fill the memory
// or read out of bounds.
sym::Expr checked(sym::Expr size);
graph::Type checked(graph::Type type);
graph::Value checked(graph::Value node);

void define_types(nb::module_& module);
void define_graph(nb::module_& module);
void define_modules(nb::module_& module);
void define_operators(nb::module_& module);
void define_passes(nb::module_& module);
void define_patterns(nb::module_& module);
void define_loops(nb::module_& module);
void define_offload(nb::module_& module);

}  // namespace onefold::python
