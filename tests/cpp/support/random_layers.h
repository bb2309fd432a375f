// Small seeded networks, dense in what the passes look for: scales and biases by channel round relus, sibling
// layers, shared casts and special forms.
#pragma once

#include "support/graphs.h"

namespace onefold::test {

class RandomLayers {
 public:
  explicit RandomLayers(unsigned seed) : random_(seed), convolves_(seed % 2 == 0) {}

  FunctionPtr build(int steps) {
    const sym::Expr batch = below(2) == 0 ? sym::symbol("n") : sym::Expr(2);
    values_ = {input(convolves_ ? Shape{batch, kChannels, 2, 2} : Shape{batch, kChannels})};
    for (int i = 0; i < steps; ++i) values_.push_back(step(below(5) == 0 ? any_value() : values_.back()));
    return function_of(graph::tuple({values_.back(), any_value()}));
  }

 private:
  // As many as the height and the width, so that a scale along the wrong axis fits too.
  static constexpr int64_t kChannels = 2;

  unsigned below(size_t limit) { return random_() % limit; }
  Value any_value() { return values_[below(values_.size())]; }
  Value constant(const Ints& shape) { return weights(shape, random_()); }

  Value by_channel() {
    const Ints shape = convolves_ && below(6) != 0 ? Ints{kChannels, 1, 1} : Ints{kChannels};
    return below(2) == 0 ? constant(shape) : tensor(shape, {0.5 * below(4), 1.25});
  }

  Value layer(const Value& x) {
    if (!convolves_) return ops::matmul(x, constant({kChannels, kChannels}), false, below(4) == 0);
    const int64_t groups = below(4) == 0 ? kChannels : 1;
    const int64_t size = below(4) == 0 ? 3 : 1;
    return ops::conv(x, constant({kChannels, kChannels / groups, size, size}), window(size / 2), groups);
  }

  Value step(const Value& x) {
    switch (below(14)) {
      case 0:
      case 1:
        return ops::relu(x);
      case 2:
      case 3:
      case 4:
        return ops::multiply(by_channel(), x);
      case 5:
        return ops::add(x, by_channel());
      case 6:
        return ops::bias_add(x, constant({kChannels}), 1);
      case 7:
      case 11: {
        const Value first = ops::relu(ops::add(layer(x), by_channel()));
        return ops::add(first, ops::relu(ops::add(layer(x), by_channel())));
      }
      case 8:
        return ops::add(x, any_value());
      case 9: {
        const Value flags = ops::cast(ops::apply(scalar::Op::kLess, {x, number(100)}), DType::kF32);
        return ops::add(ops::multiply(x, flags), flags);
      }
      case 10:
        if (below(2) == 0) return unary(scalar::Op::kTanh, ops::dropout(x, 0.5));
        return ops::batch_norm(x, constant({kChannels}), constant({kChannels}), constant({kChannels}),
                               tensor({kChannels}, {2, 1}), 1, 0.1);
      default:
        return layer(x);
    }
  }

  std::mt19937 random_;
  bool convolves_;
  Values values_;
};

}  // namespace onefold::test
