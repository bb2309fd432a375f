#include "graph/type.h"

#include <algorithm>

#include "graph/literals.h"

namespace onefold::graph {

Type Type::function(std::vector<Type> params, Type result) {
  params.push_back(std::move(result));
  return {Kind::kFunction, DType::kF32, {}, std::move(params)};
}

std::string Type::str() const { return spelled(*this, sym::to_string); }

bool compatible(const Type& a, const Type& b) {
  const auto may_be_equal = [](const sym::Expr& x, const sym::Expr& y) {
    return x == y || !(sym::prove_less(x, y) || sym::prove_less(y, x));
  };
  return a.kind == b.kind && a.dtype == b.dtype && std::ranges::equal(a.shape, b.shape, may_be_equal) &&
         std::ranges::equal(a.fields, b.fields, compatible);
}

}  // namespace onefold::graph
