// A small program made by hand, so that the runtime is tested without the compiler.
#pragma once

#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "base/error.h"
#include "base/kernel_abi.h"
#include "base/tensor.h"
#include "runtime/fold.h"

namespace onefold::runtime {

// For x: float32[n] and index: int64[n], gives y[i] = 2 * x[i] + table[index[i]], with table = {10, 20, 30}.
// The first launch doubles x into the workspace. It has a task for each element, and checks that n <=
// 1000000.
Program example_program();
Bytes example_file(const Program& program = example_program());

template <typename T>
Tensor vector_of(DType dtype, const std::vector<T>& values) {
  const std::string_view bytes(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T));
  return {dtype, {std::ssize(values)}, Bytes::copy_of(bytes)};
}
inline Tensor floats(const std::vector<float>& values) { return vector_of(DType::kF32, values); }
inline Tensor indices(const Ints& values) { return vector_of(DType::kI64, values); }

// The message of the `Failure` that `action` throws.
template <typename Failure, typename Action>
std::string failure_of(Action action) {
  try {
    action();
  } catch (const Failure& failure) {
    return failure.what();
  }
  ADD_FAILURE() << "nothing was thrown";
  return {};
}

}  // namespace onefold::runtime
