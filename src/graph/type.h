// Types of graph values. Rank and element type are always known; only sizes are symbolic.
#pragma once

#include <string>
#include <vector>

#include "base/dtype.h"
#include "sym/expr.h"

namespace onefold::graph {

using Shape = sym::Exprs;

struct Type {
  enum class Kind : uint8_t { kTensor, kTuple };
  Kind kind = Kind::kTensor;
  DType dtype = DType::kF32;
  Shape shape;
  std::vector<Type> fields;

  static Type tensor(DType dtype, Shape shape) { return {Kind::kTensor, dtype, std::move(shape), {}}; }
  static Type tuple(std::vector<Type> fields) { return {Kind::kTuple, DType::kF32, {}, std::move(fields)}; }
  bool is_tensor() const { return kind == Kind::kTensor; }
  // "float32[batch, 3]"
  std::string str() const;
  bool operator==(const Type& other) const = default;
};

// Equal but for sizes that are not provably different: entry checks can make two expressions equal.
bool compatible(const Type& a, const Type& b);

}  // namespace onefold::graph
