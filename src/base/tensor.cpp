#include "base/tensor.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/integer.h"

namespace onefold {

int64_t element_count(const Ints& shape) {
  if (std::ranges::find(shape, 0) != shape.end()) return 0;
  int64_t count = 1;
  for (const int64_t size : shape) {
    ONEFOLD_CHECK(size > 0);
    count = checked_mul(count, size);
  }
  return count;
}

std::string to_string(const Ints& values) { return fmt::format("[{}]", fmt::join(values, ", ")); }

Tensor::Tensor(DType dtype, Ints shape)
    : dtype_(dtype),
      shape_(std::move(shape)),
      bytes_(Bytes::allocate(checked_mul(element_count(shape_), byte_size(dtype)))) {}

Tensor::Tensor(DType dtype, Ints shape, Bytes bytes)
    : dtype_(dtype), shape_(std::move(shape)), bytes_(std::move(bytes)) {
  ONEFOLD_CHECK(checked_mul(element_count(shape_), byte_size(dtype_)) == static_cast<int64_t>(bytes_.size()));
}

Tensor Tensor::scalar(Number value) {
  Tensor tensor(value.type(), {});
  tensor.set(0, value);
  return tensor;
}

bool operator==(const Tensor& a, const Tensor& b) {
  return a.dtype() == b.dtype() && a.shape() == b.shape() &&
         (a.bytes().data() == b.bytes().data() || a.bytes().view() == b.bytes().view());
}

}  // namespace onefold
