#include "graph/type.h"

#include <algorithm>

namespace onefold::graph {

Type Type::function(std::vector<Type> params, Type result) {
  params.push_back(std::move(result));
  return {Kind::kFunction, DType::kF32, {}, std::move(params)};
}

std::string Type::str() const {
  const auto first_fields = [&](size_t count) {
    std::string text;
    for (size_t i = 0; i < count; ++i) text += (i == 0 ? "" : ", ") + fields[i].str();
    return text;
  };
  switch (kind) {
    case Kind::kTensor:
      return std::string(name(dtype)) + sym::to_string(shape);
    case Kind::kTuple:
      return "(" + first_fields(fields.size()) + ")";
    case Kind::kFunction:
      return "fn(" + first_fields(fields.size() - 1) + ") -> " + fields.back().str();
    case Kind::kReference:
      return "ref<" + first_fields(1) + ">";
    case Kind::kSequence:
      return "sequence<" + first_fields(1) + ">";
    case Kind::kOptional:
      return "optional<" + first_fields(1) + ">";
  }
  return {};
}

bool compatible(const Type& a, const Type& b) {
  const auto may_be_equal = [](const sym::Expr& x, const sym::Expr& y) {
    return x == y || !(sym::prove_less(x, y) || sym::prove_less(y, x));
  };
  return a.kind == b.kind && a.dtype == b.dtype && std::ranges::equal(a.shape, b.shape, may_be_equal) &&
         std::ranges::equal(a.fields, b.fields, compatible);
}

}  // namespace onefold::graph
