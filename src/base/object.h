// What a value is while a program with control flow runs.
#pragma once

#include <cstdint>
#include <memory>
#include <variant>
#include <vector>

#include "base/tensor.h"

namespace onefold {

// Calls may nest this deep, in compiled programs and in the reference evaluator alike.
inline constexpr size_t kDeepestCall = 100'000;
// Throws InvalidInput if a further call would be too deep.
void require_room_for_call(size_t depth);

struct Compound;
using CompoundPtr = std::shared_ptr<Compound>;
// The integer is a size.
using Object = std::variant<int64_t, Tensor, CompoundPtr>;
using Objects = std::vector<Object>;

// A tuple, a sequence, an optional of no or one item, a reference of one, or a closure and its captures.
struct Compound {
  Objects items;
  size_t code = 0;  // Of a closure.

  Compound(Objects items, size_t code) : items(std::move(items)), code(code) {}
  Compound(const Compound&) = delete;
  Compound& operator=(const Compound&) = delete;
  ~Compound();
};

CompoundPtr make_compound(Objects items, size_t code = 0);

// These throw InvalidModel for an object of another kind, which only a damaged program can give them.
int64_t as_size(const Object& object);
const Tensor& as_tensor(const Object& object);
Compound& as_compound(const Object& object);
// The one element of a tensor.
int64_t as_scalar(const Object& object);

// Makes references, and empties them when it ends: one may hold a closure that has captured it.
class References {
 public:
  References() = default;
  References(const References&) = delete;
  References& operator=(const References&) = delete;
  ~References();

  CompoundPtr make(Object initial);

 private:
  std::vector<std::weak_ptr<Compound>> made_;
};

}  // namespace onefold
