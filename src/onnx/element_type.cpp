#include "onnx/element_type.h"

#include <array>

#include "base/error.h"

namespace onefold::onnx {
namespace {

constexpr auto kNames = std::to_array<std::string_view>({"undefined",
                                                         "float32",
                                                         "uint8",
                                                         "int8",
                                                         "uint16",
                                                         "int16",
                                                         "int32",
                                                         "int64",
                                                         "string",
                                                         "bool",
                                                         "float16",
                                                         "float64",
                                                         "uint32",
                                                         "uint64",
                                                         "complex64",
                                                         "complex128",
                                                         "bfloat16",
                                                         "float8_e4m3fn",
                                                         "float8_e4m3fnuz",
                                                         "float8_e5m2",
                                                         "float8_e5m2fnuz",
                                                         "uint4",
                                                         "int4",
                                                         "float4_e2m1fn",
                                                         "float8_e8m0fnu",
                                                         "uint2",
                                                         "int2",
                                                         "float6_e2m3fn",
                                                         "float6_e3m2fn"});

}  // namespace

std::string element_type_name(int64_t code) {
  return code >= 0 && code < std::ssize(kNames) ? std::string(kNames[code]) : fmt::format("number {}", code);
}

DType dtype_of(int64_t code) {
  if (code <= 0) throw InvalidModel("the element type is undefined");
  if (const auto dtype = parse_dtype(element_type_name(code))) return *dtype;
  throw Unsupported("the element type {} is not supported", element_type_name(code));
}

}  // namespace onefold::onnx
