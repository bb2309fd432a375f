// The text of an expression, for those who write its atoms in their own way.
#pragma once

#include "sym/expr.h"

namespace onefold::sym {

std::string spelled(const Expr& e, const std::function<std::string(const Atom&)>& atom_text);

}  // namespace onefold::sym
