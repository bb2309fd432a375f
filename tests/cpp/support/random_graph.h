// Small seeded float32 graphs with diamonds, views, anchors and several outputs.
#pragma once

#include <numeric>

#include "ops/annotation.h"
#include "support/graphs.h"

namespace onefold::test {

class RandomGraph {
 public:
  explicit RandomGraph(unsigned seed) : random_(seed) {}

  FunctionPtr build(int steps) {
    const sym::Expr batch = below(2) == 0 ? sym::symbol("n") : sym::Expr(1 + below(2));
    values_ = {input({batch, 2 + (2 * below(2)), 1 + below(4), 1 + below(4)})};
    for (int i = 0; i < steps; ++i) {
      const graph::OriginScope scope({"step" + std::to_string(i)});
      const Value next = step(pick());
      if (typical_elements(next) <= kMostElements) values_.push_back(next);
    }
    return function_of(graph::tuple({values_.back(), pick(), pick()}));
  }

 private:
  static constexpr int64_t kMostElements = 400;

  static int64_t typical_elements(const Value& x) {
    return sym::evaluate(sym::product(x->shape()), [](const sym::Atom&) { return 3; });
  }

  int64_t below(int64_t limit) { return static_cast<int64_t>(random_() % limit); }

  // Mostly a recent value, so that chains grow long.
  Value pick() {
    const int64_t size = std::ssize(values_);
    return values_[size - 1 - (below(3) == 0 ? below(size) : 0)];
  }

  Value constant(const Ints& shape) { return graph::constant(random_tensor(DType::kF32, shape, random_)); }

  // Something that broadcasts to x.
  Value partner(const Value& x) {
    const Value& other = values_[below(std::ssize(values_))];
    const auto fits = [](const sym::Expr& a, const sym::Expr& b) { return a == b || a == 1; };
    if (std::ranges::equal(other->shape(), x->shape(), fits)) return other;
    Ints shape;
    for (int64_t axis = below(x->rank() + 1); axis < x->rank(); ++axis)
      shape.push_back(below(2) == 0 ? 1 : x->shape()[axis].constant().value_or(1));
    return below(4) == 0 ? ops::broadcast_to(constant(shape), x->shape()) : constant(shape);
  }

  Value step(const Value& x) {
    switch (below(12)) {
      case 0:
        return below(2) == 0 ? ops::relu(x) : ops::sigmoid(x);
      case 1:
        return ops::add(partner(x), x);
      case 2:
        return ops::multiply(x, below(4) == 0 ? number(1) : partner(x));
      case 3:
        return transpose(x);
      case 4:
      case 5:
        return reshape(x);
      case 6:
      case 7:
        return slide(x);
      case 8:
        return product(x);
      case 9:
        return statistic(x, below(x->rank()));
      case 10:
        return select(x, below(x->rank()));
      default:
        return below(4) == 0 ? ops::stop_fusion(x) : ops::subtract(x, partner(x));
    }
  }

  Value transpose(const Value& x) {
    Ints perm(x->rank());
    std::iota(perm.begin(), perm.end(), 0);
    for (int64_t i = below(2); i < x->rank(); ++i) std::swap(perm[i], perm[i + below(x->rank() - i)]);
    return ops::transpose(x, perm);
  }

  // Joins two axes, or parts one.
  Value reshape(const Value& x) {
    Shape shape = x->shape();
    const int64_t axis = below(x->rank());
    if (axis > 0 && below(7) < x->rank()) {
      shape[axis - 1] = shape[axis - 1] * shape[axis];
      shape.erase(shape.begin() + axis);
    } else if (x->rank() < 5) {
      const int64_t part = sym::mod(shape[axis], 2) == 0 ? 2 : 1;
      shape[axis] = sym::floor_div(shape[axis], part);
      shape.insert(shape.begin() + axis + below(2), part);
    }
    return ops::reshape(x, shape);
  }

  Value slide(const Value& x) {
    if (x->rank() < 3 || !x->shape()[1].is_constant()) return unary(scalar::Op::kTanh, x);
    const int64_t axes = x->rank() - 2;
    const int64_t size = axes < 3 ? 1 + below(2) : 1;
    const ops::Window window{Ints(axes, 1 + (below(4) / 3)), Ints(axes, 1), Shape(axes, size - 1),
                             Shape(axes, 0)};
    if (below(4) == 0) return ops::max_pool(x, Ints(axes, size), window, false);
    const int64_t channels = x->shape()[1].offset();
    const int64_t groups = below(3) == 0 ? channels : 1;
    Ints shape{groups == 1 ? 1 + below(4) : groups, channels / groups};
    shape.resize(x->rank(), size);
    return ops::conv(x, constant(shape), window, groups);
  }

  Value product(const Value& x) {
    if (x->rank() < 2) return ops::gelu(x, false);
    if (x->shape().back().is_constant() && below(2) == 0)
      return ops::matmul(x, ops::transpose(constant({1 + below(4), x->shape().back().offset()}), {1, 0}));
    const Value scores = ops::multiply(ops::matmul(x, unary(scalar::Op::kTanh, x), false, true), number(0.3));
    return typical_elements(scores) > kMostElements ? x
                                                    : ops::matmul(ops::softmax(scores, {x->rank() - 1}), x);
  }

  Value statistic(const Value& x, int64_t axis) {
    const std::optional<int64_t> size = x->shape()[axis].constant();
    switch (below(4)) {
      case 0:
        return ops::softmax(x, {axis});
      case 1:
        return ops::layer_norm(x, partner(x), partner(x), axis, 0.1);
      case 2:
        if (!size) return x;
        return ops::batch_norm(x, constant({*size}), constant({*size}), constant({*size}),
                               tensor({*size}, {2, 1}), axis, 0.1);
      default:
        return ops::reduce(below(2) == 0 ? ops::kMean : ops::kMax, x, {axis},
                           x->rank() == 1 || below(2) == 0);
    }
  }

  Value select(const Value& x, int64_t axis) {
    const int64_t size = x->shape()[axis].constant().value_or(0);
    const int64_t choice = below(size >= 2 ? 4 : 2);
    Shape amounts(x->rank(), 0);
    amounts[axis] = 1;
    if (choice == 0) return ops::prim::concat({x, ops::relu(x)}, axis);
    if (choice == 1)
      return ops::prim::pad(x, number(static_cast<double>(below(2))), amounts, Shape(x->rank(), 0));
    if (choice == 2) {
      const Value parts = ops::split(x, axis, {1, size - 1});
      values_.push_back(graph::project(parts, 0));
      return graph::project(parts, 1);
    }
    Shape shape = x->shape();
    Ints strides(x->rank(), 1);
    shape[axis] = (size + 1) / 2;
    amounts[axis] = size - 1;
    strides[axis] = -2;
    return ops::strided_slice(x, amounts, shape, strides);
  }

  std::mt19937 random_;
  Values values_;
};

}  // namespace onefold::test
