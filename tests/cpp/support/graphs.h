// Short ways to build graphs, and to compare what two of them compute.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <string>

#include "graph/print.h"
#include "graph/structure.h"
#include "graph/verify.h"
#include "ops/convolution.h"
#include "ops/elementwise.h"
#include "ops/evaluate.h"
#include "ops/matmul.h"
#include "ops/normalization.h"
#include "ops/reduction.h"
#include "ops/shape.h"

namespace onefold::test {

using graph::FunctionPtr;
using graph::Shape;
using graph::Value;
using graph::Values;

// Floats lie in [-1, 1), and integers in [0, 3).
inline Tensor random_tensor(DType dtype, const Ints& shape, std::mt19937& random) {
  Tensor tensor(dtype, shape);
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const auto draw = static_cast<int64_t>(random() % 2000);
    tensor.set(i, is_float(dtype) ? Number::from_double(dtype, static_cast<double>(draw - 1000) / 1000)
                                  : Number::from_int(dtype, draw % 3));
  }
  return tensor;
}

inline Value input(Shape shape, DType dtype = DType::kF32) {
  return graph::parameter("x", graph::Type::tensor(dtype, std::move(shape)));
}

inline Value weights(const Ints& shape, unsigned seed = 1) {
  std::mt19937 random(seed);
  return graph::constant(random_tensor(DType::kF32, shape, random));
}

// A single value fills the whole tensor.
inline Value tensor(const Ints& shape, const std::vector<double>& values, DType dtype = DType::kF32) {
  const Tensor result(dtype, shape);
  for (int64_t i = 0; i < result.size(); ++i)
    result.set(i, Number::from_double(dtype, values[i % values.size()]));
  return graph::constant(result);
}

inline Value number(double value) { return ops::literal(DType::kF32, value); }

inline Value unary(scalar::Op op, const Value& x) { return ops::apply(op, {x}); }

inline ops::Window window(int64_t padding = 0, int64_t stride = 1) {
  return {{stride, stride}, {1, 1}, {padding, padding}, {padding, padding}};
}

// Keeps the height and the width.
inline Value conv(const Value& x, int64_t outputs, int64_t size = 3, unsigned seed = 1) {
  return ops::conv(x, weights({outputs, x->shape()[1].offset(), size, size}, seed), window(size / 2), 1);
}

// Its parameters are those that the result needs, in the order that it meets them.
inline FunctionPtr function_of(const Value& result) {
  Values params = graph::post_order({result});
  std::erase_if(params, [](const Value& node) { return !node->is(graph::kParameter); });
  return graph::make_function(std::move(params), result);
}

// "conv2d add relu". A fused group is "(conv2d add relu)".
inline std::string operators(const graph::Function& function) {
  std::string text;
  for (const Value& node : function.nodes) {
    if (node->is(graph::kConstant)) continue;
    text += text.empty() ? "" : " ";
    text += node->is(graph::kCall) ? "(" + operators(*node->attrs.get<FunctionPtr>("callee")) + ")"
                                   : std::string(node->op->name);
  }
  return text;
}

inline int64_t count(const graph::Function& function, const graph::Op& op) {
  return std::ranges::count_if(function.nodes, [&](const Value& node) { return node->is(op); });
}

// Each symbolic size is 3.
inline std::vector<Tensor> random_inputs(const graph::Function& function) {
  std::mt19937 random(function.nodes.size());
  std::vector<Tensor> inputs;
  for (const Value& param : function.params) {
    Ints shape;
    for (const sym::Expr& size : param->shape())
      shape.push_back(sym::evaluate(size, [](const sym::Atom&) { return 3; }));
    inputs.push_back(random_tensor(param->dtype(), shape, random));
  }
  return inputs;
}

// With no tolerance, the signs of zeros must agree too.
inline ::testing::AssertionResult agree(const Tensor& found, const Tensor& wanted, double tolerance) {
  if (found.dtype() != wanted.dtype() || found.shape() != wanted.shape())
    return ::testing::AssertionFailure()
           << to_string(found.shape()) << " differs in type from " << to_string(wanted.shape());
  double largest = 1;
  for (int64_t i = 0; i < wanted.size(); ++i) {
    if (std::isfinite(wanted.at(i).as_double()))
      largest = std::max(largest, std::abs(wanted.at(i).as_double()));
  }
  for (int64_t i = 0; i < wanted.size(); ++i) {
    const double a = found.at(i).as_double();
    const double b = wanted.at(i).as_double();
    const bool same = (a == b && std::signbit(a) == std::signbit(b)) || (std::isnan(a) && std::isnan(b));
    if (!same && !(std::abs(a - b) < tolerance * largest))
      return ::testing::AssertionFailure() << "element " << i << " is " << a << ", not " << b;
  }
  return ::testing::AssertionSuccess();
}

// `after` is well-formed, and gives what `before` gives.
inline void expect_same_values(const FunctionPtr& before, const FunctionPtr& after, double tolerance = 0,
                               std::vector<Tensor> inputs = {}) {
  graph::verify({.functions = {{"main", after}}});
  if (inputs.empty()) inputs = random_inputs(*before);
  const std::vector<Tensor> wanted = ops::evaluate(*before, inputs);
  const std::vector<Tensor> found = ops::evaluate(*after, inputs);
  ASSERT_EQ(found.size(), wanted.size());
  for (size_t i = 0; i < wanted.size(); ++i) {
    EXPECT_TRUE(agree(found[i], wanted[i], tolerance))
        << graph::to_string(*before) << graph::to_string(*after);
  }
}

}  // namespace onefold::test
