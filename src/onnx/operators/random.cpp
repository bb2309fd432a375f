// Operators that draw random numbers.
#include "ops/random.h"

#include <bit>

#include "graph/structure.h"
#include "onnx/element_type.h"
#include "onnx/operators/common.h"
#include "ops/prefix.h"
#include "ops/reduction.h"

namespace onefold::onnx {
namespace {

Value key_of(Node& node) {
  if (!node.has("seed")) return ops::random_key();
  // A whole number stands for itself, and any other for its bits.
  const double seed = node.real("seed");
  const Number whole = Number::from_double(DType::kI64, seed);
  return ops::random_key(whole.as_double() == seed ? whole.as_int() : std::bit_cast<int64_t>(seed));
}

DType result_type(Node& node, DType fallback) {
  return node.has("dtype") ? dtype_of(node.integer("dtype")) : fallback;
}

Value normal(Node& node, DType dtype, Shape shape) {
  const Value x = widen(ops::random_normal(key_of(node), dtype, std::move(shape)));
  return as_type(x * node.real("scale", 1) + node.real("mean", 0), dtype);
}

Value uniform(Node& node, DType dtype, Shape shape) {
  const Value x = widen(ops::random_uniform(key_of(node), dtype, std::move(shape)));
  const double low = node.real("low", 0);
  return as_type(x * (node.real("high", 1) - low) + low, dtype);
}

using Draw = Value (*)(Node&, DType, Shape);

template <Draw kDraw>
Values of_stated_shape(Node& node) {
  const Ints shape = node.ints("shape");
  return {kDraw(node, result_type(node, DType::kF32), Shape(shape.begin(), shape.end()))};
}

template <Draw kDraw>
Values like_input(Node& node) {
  const Value& x = node.input(0);
  return {kDraw(node, result_type(node, x->dtype()), x->shape())};
}

Values bernoulli(Node& node) {
  const Value p = widen(node.input(0));
  return {as_type(less(ops::random_uniform(key_of(node), p->dtype(), p->shape()), p),
                  result_type(node, node.input(0)->dtype()))};
}

// A sample is the number of classes whose running weight does not pass a uniform share of the total.
Values multinomial(Node& node) {
  ops::require_float(node.input(0));
  ops::require_length(node.input(0)->rank(), 2, "the input's shape");
  const Expr batch = node.input(0)->shape()[0];
  const Expr classes = node.input(0)->shape()[1];
  node.checks().require_nonnegative(classes - 1, "the count of classes less 1");
  const Value logits = with_shape(widen(node.input(0)), {batch, 1, classes});
  const Value weights = unary(scalar::Op::kExp, logits - ops::reduce(ops::kMax, logits, {2}, true));
  const Value running = ops::prim::prefix("add", as_type(weights, DType::kF64), 2);
  const Value share =
      ops::random_uniform(key_of(node), DType::kF64, {batch, node.integer("sample_size", 1), 1});
  const Value passed = binary(scalar::Op::kLessEqual, running, share * section(running, 2, classes - 1, 1));
  const DType dtype = result_type(node, DType::kI32);
  if (!is_integer(dtype)) throw InvalidModel("classes must be integers, not {}", name(dtype));
  return {ops::reduce(ops::kSum, as_type(passed, dtype), {2}, false)};
}

Values no_dropout(Node& node, DType mask) {
  node.ignore({"is_test", "ratio", "seed"});
  const Value& x = node.input(0);
  if (!node.wants_output(1)) return {x};
  return {x, broadcast(ops::literal(mask, 1), x->shape())};
}

Values dropout_with_float_mask(Node& node) { return no_dropout(node, node.input(0)->dtype()); }

bool is_zero(const Value& x) {
  const std::optional<Number> number = graph::single_value(x);
  return number && number->as_double() == 0;
}

Values dropout(Node& node) {
  const Value training = node.optional_input(2);
  const Value stated = node.has_input(1) ? node.input(1) : ops::literal(DType::kF32, 0.5);
  if (!training || is_zero(training) || is_zero(stated)) return no_dropout(node, DType::kBool);
  const Value x = widen(node.input(0));
  const Value ratio =
      ops::where(with_shape(training, {}), as_type(with_shape(stated, {}), x->dtype()), like(x, 0));
  const Value key = node.has("seed") ? ops::random_key(node.integer("seed")) : ops::random_key();
  const Value keep = binary(scalar::Op::kLessEqual, ratio, ops::random_uniform(key, x->dtype(), x->shape()));
  return {as_type(x * as_type(keep, x->dtype()) / (like(x, 1) - ratio), node.input(0)->dtype()), keep};
}

constexpr auto kRows = std::to_array<Row>({
    {"Bernoulli", 15, bernoulli},
    {"Dropout", 1, dropout_with_float_mask},
    {"Dropout", 10, dropout},
    {"Multinomial", 7, multinomial},
    {"RandomNormal", 1, of_stated_shape<normal>},
    {"RandomNormalLike", 1, like_input<normal>},
    {"RandomUniform", 1, of_stated_shape<uniform>},
    {"RandomUniformLike", 1, like_input<uniform>},
});

}  // namespace

std::span<const Row> random_rows() { return kRows; }

}  // namespace onefold::onnx
