#include "driver/strided.h"

#include <cstring>

namespace onefold::driver {
namespace {

template <int64_t kWidth>
void copy_row(std::byte* to, const std::byte* from, int64_t count, int64_t stride) {
  for (int64_t i = 0; i < count; ++i) std::memcpy(to + (i * kWidth), from + (i * stride * kWidth), kWidth);
}

auto row_copier(int64_t width) {
  if (width <= 2) return width == 1 ? copy_row<1> : copy_row<2>;
  return width == 4 ? copy_row<4> : copy_row<8>;
}

}  // namespace

Tensor dense_copy(DType dtype, const Ints& shape, const Ints& strides, const std::byte* first) {
  Tensor dense(dtype, shape);
  const int64_t width = byte_size(dtype);
  const auto copy = row_copier(width);
  const int64_t length = shape.empty() ? 1 : shape.back();
  const int64_t stride = shape.empty() ? 1 : strides.back();
  Ints row(shape.empty() ? 0 : shape.size() - 1);
  int64_t offset = 0;
  for (int64_t done = 0, total = dense.size(); done < total; done += length) {
    copy(dense.bytes().mutable_data() + (done * width), first + (offset * width), length, stride);
    for (size_t axis = row.size(); axis-- > 0;) {
      offset += strides[axis];
      if (++row[axis] < shape[axis]) break;
      offset -= strides[axis] * shape[axis];
      row[axis] = 0;
    }
  }
  return dense;
}

}  // namespace onefold::driver
