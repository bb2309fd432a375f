// How an operator is written in ONNX. A named operator needs no rule: without one, its expansion is written.
#pragma once

#include <span>

#include "onnx/export/sizes.h"

namespace onefold::onnx::writing {

struct Step {
  Writer& out;
  Sizes& sizes;
  const graph::Node& node;
  Names in;
  DType dtype;  // That of the operands, as they are in `in`.

  template <typename T>
  const T& attr(std::string_view key) const {
    return node.attrs.get<T>(key);
  }
  const graph::Shape& input_shape(size_t position) const { return node.inputs[position]->shape(); }
  // One ONNX node on all the inputs.
  Names plain(std::string_view op, const Attributes& attributes = {}) const {
    return {out.node(op, in, attributes)};
  }
};

struct Rule {
  std::string_view op;
  // Gives the result, or the fields of a tuple. Gives nothing to ask for the expansion instead.
  Names (*write)(Step&);
  // It does arithmetic, which ONNX lacks for bfloat16, bool and narrow integers. They are widened around it.
  bool widens = false;
};

std::span<const Rule> scalar_rules();
std::span<const Rule> primitive_rules();
std::span<const Rule> operator_rules();
std::span<const Rule> host_rules();

// For reduce, and for the named reductions.
Names write_reduction(Step& step, std::string_view op, bool keepdims);

}  // namespace onefold::onnx::writing
