// A dense row-major tensor. Copies share their storage.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/dtype.h"
#include "base/number.h"

namespace onefold {

using Ints = std::vector<int64_t>;

// Throws Unsupported if the product overflows.
int64_t element_count(const Ints& shape);
// "[1, 3, 224]"
std::string to_string(const Ints& values);

class Tensor {
 public:
  Tensor() = default;
  // Uninitialised.
  Tensor(DType dtype, Ints shape);
  // `bytes` need not be aligned: weights are read in place from model files.
  Tensor(DType dtype, Ints shape, Bytes bytes);
  static Tensor scalar(Number value);

  DType dtype() const { return dtype_; }
  const Ints& shape() const { return shape_; }
  int64_t size() const { return static_cast<int64_t>(bytes_.size()) / byte_size(dtype_); }
  const Bytes& bytes() const { return bytes_; }

  Number at(int64_t flat) const { return Number::load(dtype_, bytes_.data() + (flat * byte_size(dtype_))); }
  // Only for whoever made the tensor, before sharing it.
  void set(int64_t flat, Number value) const {
    value.cast(dtype_).store(bytes_.mutable_data() + (flat * byte_size(dtype_)));
  }

 private:
  DType dtype_ = DType::kF32;
  Ints shape_{0};
  Bytes bytes_;
};

// The same type, shape and bits.
bool operator==(const Tensor& a, const Tensor& b);

}  // namespace onefold
