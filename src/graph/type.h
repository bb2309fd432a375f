// Types of graph values. Rank and element type are always known; only sizes are symbolic.
#pragma once

#include <string>
#include <vector>

#include "base/dtype.h"
#include "sym/expr.h"

namespace onefold::graph {

using Shape = sym::Exprs;

struct Type {
  enum class Kind : uint8_t { kTensor, kTuple, kFunction, kReference, kSequence, kOptional };
  Kind kind = Kind::kTensor;
  DType dtype = DType::kF32;
  Shape shape;
  // Of a tuple, its fields. Of a function, its parameters and then its result. Of the rest, what they hold.
  std::vector<Type> fields;

  static Type tensor(DType dtype, Shape shape) { return {Kind::kTensor, dtype, std::move(shape), {}}; }
  static Type tuple(std::vector<Type> fields) { return {Kind::kTuple, DType::kF32, {}, std::move(fields)}; }
  static Type function(std::vector<Type> params, Type result);
  static Type reference(Type held) { return {Kind::kReference, DType::kF32, {}, {std::move(held)}}; }
  static Type sequence(Type element) { return {Kind::kSequence, DType::kF32, {}, {std::move(element)}}; }
  static Type optional(Type held) { return {Kind::kOptional, DType::kF32, {}, {std::move(held)}}; }
  bool is_tensor() const { return kind == Kind::kTensor; }
  bool is_tuple() const { return kind == Kind::kTuple; }
  // "float32[batch, 3]", "(A, B)", "fn(A, B) -> C", "ref<A>", "sequence<A>", "optional<A>"
  std::string str() const;
  bool operator==(const Type& other) const = default;
};

// Equal but for sizes that are not provably different: entry checks can make two expressions equal.
bool compatible(const Type& a, const Type& b);

}  // namespace onefold::graph
