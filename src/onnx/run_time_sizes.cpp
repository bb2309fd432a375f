#include "onnx/run_time_sizes.h"

#include "onnx/operators/common.h"
#include "onnx/shape_arithmetic.h"
#include "ops/host.h"

namespace onefold::onnx {
namespace {

// A list of paddings has two for each axis.
constexpr int64_t kMostElements = 2 * proto::kMaxRank;

int64_t length_of(const Value& x) {
  const std::optional<int64_t> length = sym::product(x->shape()).constant();
  if (!length || *length > kMostElements)
    throw Unsupported("a list of sizes is {}, and must have a known length up to {}", x->type.str(),
                      kMostElements);
  return *length;
}

Exprs symbols_for(const Value& vector) {
  const Value witness = ops::read_sizes(vector);
  return {witness->shape().begin() + 1, witness->shape().end()};
}

Exprs with_known_elements(Exprs elements, const Value& x) {
  const auto known = partly_known_elements(x);
  for (size_t i = 0; i < known.size(); ++i) elements[i] = known[i].value_or(elements[i]);
  return elements;
}

}  // namespace

std::vector<std::optional<Expr>> partly_known_elements(const Value& x) {
  length_of(x);
  std::vector<std::optional<Expr>> elements;
  for (const Value& part : x->is(ops::prim::kConcat) && x->rank() == 1 ? x->inputs : Values{x}) {
    if (const std::optional<Exprs> known = known_elements(part)) {
      elements.insert(elements.end(), known->begin(), known->end());
    } else {
      elements.resize(elements.size() + length_of(part));
    }
  }
  return elements;
}

Value as_list(const Value& x) {
  if (!is_integer(x->dtype())) throw InvalidModel("expected a list of integers, not {}", x->type.str());
  return with_shape(as_type(x, DType::kI64), {length_of(x)});
}

Value as_list(const Exprs& sizes) { return from_elements(DType::kI64, {std::ssize(sizes)}, sizes); }

Exprs read_sizes(const Value& x) { return with_known_elements(symbols_for(as_list(x)), x); }

// A symbol is never negative, so an integer is the difference of two.
Exprs read_integers(const Value& x, int64_t limit) {
  const auto number = [](int64_t value) { return from_elements(DType::kI64, {}, {value}); };
  const Value vector = as_list(x);
  const Value above = ops::clip(vector, number(0), number(limit));
  const Value below = number(0) - ops::clip(vector, number(-limit), number(0));
  const Exprs parts = symbols_for(ops::prim::concat({above, below}, 0));
  Exprs elements(parts.size() / 2);
  for (size_t i = 0; i < elements.size(); ++i) elements[i] = parts[i] - parts[elements.size() + i];
  return with_known_elements(std::move(elements), x);
}

}  // namespace onefold::onnx
