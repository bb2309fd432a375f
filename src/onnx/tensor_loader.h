// Finds a stored tensor's elements, in the model file or beside it, and copies them only if it must.
#pragma once

#include <map>
#include <string>

#include "onnx/import.h"
#include "onnx/proto.h"

namespace onefold::onnx {

class TensorLoader {
 public:
  explicit TensorLoader(Source source) : source_(std::move(source)) {}

  // Throws InvalidModel or Unsupported, naming the tensor.
  Tensor load(const proto::Tensor& tensor);

  // Where an external tensor's file is, or should be. Throws InvalidModel if the model may not read there.
  std::string external_path(const proto::Tensor& tensor) const;

 private:
  Bytes elements(const proto::Tensor& tensor, DType dtype, int64_t size);
  Bytes external_elements(const proto::Tensor& tensor, int64_t size);

  Source source_;
  std::map<std::string_view, std::pair<std::string, Bytes>> files_;  // Path and content, by stated location.
};

}  // namespace onefold::onnx
