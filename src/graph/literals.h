// How names, numbers, sizes and types are written in the text form (docs/ir.md). src/ofir reads them back.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "base/tensor.h"
#include "graph/type.h"

namespace onefold::graph {

// In double quotes. The result is UTF-8 with no control characters, whatever the bytes.
std::string string_literal(std::string_view text);
// In quotes unless it is an identifier.
std::string name_literal(std::string_view name);
// The shortest text that gives the same bits: hexadecimal bits for a NaN with a payload.
std::string element_literal(DType dtype, const std::byte* element);
std::string float_literal(double value);
// "float32(1)", "int64[2] {3, 4}"
std::string tensor_literal(const Tensor& tensor);

std::string spelled(const Type& type, const std::function<std::string(const Shape&)>& shape_text);

// Remembers the symbols that it has written, since the text declares their typical sizes once, at the top.
class SizeWriter {
 public:
  std::string size(const sym::Expr& size);
  // "[n, 3]". An index map first binds its variables: "(i0 < n, i1 < 3) -> [i1, i0]".
  std::string sizes(const sym::Exprs& list);
  std::string type(const Type& type);
  // A line "size NAME = TYPICAL" for each symbol whose typical size is not the default.
  std::string declarations() const;

 private:
  std::string atom(const sym::Atom& atom);
  std::string list(const sym::Exprs& sizes);

  std::map<std::string, int64_t> typical_;
};

// The axis that a name such as "i2" stands for in an index map.
std::optional<size_t> axis_named(std::string_view name);

}  // namespace onefold::graph
