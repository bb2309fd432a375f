// One element of any type, always exactly representable in that type.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "base/dtype.h"

namespace onefold {

class Number {
 public:
  Number() = default;
  // Floats round to nearest even. Integers truncate and saturate, and NaN gives 0. Bool is `value != 0`.
  // Narrow floats saturate: see base/narrow.h.
  static Number from_double(DType type, double value);
  // Integers wrap.
  static Number from_int(DType type, int64_t value);
  // `address` need not be aligned.
  static Number load(DType type, const std::byte* address);
  void store(std::byte* address) const;

  DType type() const { return type_; }
  double as_double() const;
  // A uint64 gives its bit pattern.
  int64_t as_int() const;
  Number cast(DType type) const;
  // The shortest text that reads back as the same value.
  std::string str() const;

 private:
  DType type_ = DType::kI64;
  int64_t integer_ = 0;  // Of a narrow float, its bits.
  double real_ = 0;
};

}  // namespace onefold
