// The named constants of a node or a function.
#pragma once

#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "base/tensor.h"
#include "graph/type.h"
#include "sym/expr.h"

namespace onefold::graph {

struct Function;
using FunctionPtr = std::shared_ptr<const Function>;

// A flag is an integer, 0 or 1.
using Attr = std::variant<int64_t, double, std::string, DType, Ints, sym::Exprs, Tensor, FunctionPtr, Type>;

class Attrs {
 public:
  using Entry = std::pair<std::string, Attr>;

  Attrs();
  Attrs(std::initializer_list<Entry> entries);
  // Out of line: inlined, copying the variant would be much of every file's compile time.
  Attrs(const Attrs& other);
  Attrs(Attrs&& other) noexcept;
  Attrs& operator=(Attrs other) noexcept;
  ~Attrs();

  bool has(std::string_view key) const { return find(key) != nullptr; }
  // Throws InvalidModel if it is absent or of another kind.
  template <typename T>
  const T& get(std::string_view key) const {
    const T* value = std::get_if<T>(find(key));
    if (value == nullptr) fail_lookup(key);
    return *value;
  }
  bool flag(std::string_view key) const { return has(key) && get<int64_t>(key) != 0; }
  Attrs with(std::string_view key, Attr value) const;
  Attrs without(std::string_view key) const;
  // Sorted by key.
  const std::vector<Entry>& entries() const { return entries_; }

 private:
  const Attr* find(std::string_view key) const;
  [[noreturn]] void fail_lookup(std::string_view key) const;

  std::vector<Entry> entries_;
};

}  // namespace onefold::graph
