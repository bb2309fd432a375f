#include "graph/type.h"

#include <algorithm>

namespace onefold::graph {

std::string Type::str() const {
  if (is_tensor()) return std::string(name(dtype)) + sym::to_string(shape);
  std::string text;
  for (const Type& field : fields) text += (text.empty() ? "" : ", ") + field.str();
  return "(" + text + ")";
}

bool compatible(const Type& a, const Type& b) {
  const auto may_be_equal = [](const sym::Expr& x, const sym::Expr& y) {
    return x == y || !(sym::prove_less(x, y) || sym::prove_less(y, x));
  };
  return a.kind == b.kind && a.dtype == b.dtype && std::ranges::equal(a.shape, b.shape, may_be_equal) &&
         std::ranges::equal(a.fields, b.fields, compatible);
}

}  // namespace onefold::graph
