#include "onnx/operators/transposed_conv.h"

#include <algorithm>

#include "ops/convolution.h"
#include "ops/shape.h"

namespace onefold::onnx {
namespace {

// Puts stride - 1 zeros after each element, along each spatial axis.
Value spread_out(const Value& x, const Ints& strides) {
  Shape split(x->shape().begin(), x->shape().begin() + 2);
  Shape joined = split;
  Shape gaps(2);
  for (size_t i = 0; i < strides.size(); ++i) {
    split.insert(split.end(), {x->shape()[i + 2], 1});
    gaps.insert(gaps.end(), {0, strides[i] - 1});
    joined.push_back(x->shape()[i + 2] * strides[i]);
  }
  if (joined == x->shape()) return x;
  return with_shape(pad_or_crop(with_shape(x, split), like(x, 0), Shape(gaps.size()), gaps),
                    std::move(joined));
}

// From [inputs, outputs / groups, window...] to [outputs, inputs / groups, window backwards...].
Value mirrored(const Value& weights, int64_t groups) {
  Shape shape = weights->shape();
  shape[0] = sym::floor_div(shape[0], groups);
  shape.insert(shape.begin(), groups);
  Ints perm = ops::range(0, std::ssize(shape));
  std::swap(perm[1], perm[2]);
  const Value swapped = ops::transpose(with_shape(weights, shape), std::move(perm));
  shape[0] = shape[2] * groups;
  shape.erase(shape.begin() + 2);
  Shape begin(shape.size());
  Ints strides(shape.size(), 1);
  for (size_t axis = 2; axis < shape.size(); ++axis) {
    begin[axis] = shape[axis] - 1;
    strides[axis] = -1;
  }
  return ops::strided_slice(with_shape(swapped, shape), std::move(begin), shape, std::move(strides));
}

// At stride 1 it is a plain convolution with the mirrored weights. `begin` and `length` choose a part of it.
Value at_unit_stride(const Value& x, const Value& weights, const TransposedWindow& window) {
  Shape before(2);
  Shape after(2);
  for (size_t i = 0; i < window.begin.size(); ++i) {
    before.push_back((weights->shape()[i + 2] - 1) * window.dilations[i] - window.begin[i]);
    after.push_back(window.begin[i] + window.length[i] - x->shape()[i + 2]);
  }
  const Value data = crop(x, before, after);
  const ops::Window plain{Ints(window.begin.size(), 1), window.dilations,
                          Shape(before.begin() + 2, before.end()), Shape(after.begin() + 2, after.end())};
  return ops::conv(data, mirrored(weights, window.groups), plain, window.groups);
}

// Output stride * q + r meets only the taps r, r + stride and so on. So each phase r is a convolution at
// stride 1 with a few of the taps, and none multiplies by the zeros between the inputs. The phases are
// computed as further channels, and then interleaved.
Value by_phases(const Value& x, const Value& weights, const TransposedWindow& window) {
  const int64_t rank = std::ssize(window.strides);
  const Expr& outputs = weights->shape()[1];
  const Shape phases(window.strides.begin(), window.strides.end());
  Shape spare(2);
  Shape split{weights->shape()[0], outputs};
  Shape joined{weights->shape()[0], sym::product(phases) * outputs};
  TransposedWindow coarse = window;
  for (int64_t i = 0; i < rank; ++i) {
    const Expr taps = sym::ceil_div(weights->shape()[i + 2], phases[i]);
    spare.push_back(taps * phases[i] - weights->shape()[i + 2]);
    split.insert(split.end(), {taps, phases[i]});
    joined.push_back(taps);
    coarse.begin[i] = sym::floor_div(window.begin[i], phases[i]);
    coarse.length[i] = sym::ceil_div(window.begin[i] + window.length[i], phases[i]) - coarse.begin[i];
  }
  Ints to_channels{0};  // [inputs, phases..., outputs, taps...]
  for (int64_t i = 0; i < rank; ++i) to_channels.push_back(3 + (2 * i));
  to_channels.push_back(1);
  for (int64_t i = 0; i < rank; ++i) to_channels.push_back(2 + (2 * i));
  const Value padded = pad_or_crop(weights, like(weights, 0), Shape(spare.size()), spare);
  const Value y =
      at_unit_stride(x, with_shape(ops::transpose(with_shape(padded, split), to_channels), joined), coarse);

  // Interleaved with the channels last, which is how the convolutions on both sides will want them.
  Ints last = ops::range(1, rank + 3);
  last.front() = 0;
  last.back() = 1;
  Shape apart{x->shape()[0]};  // [batch, positions..., groups, phases..., outputs]
  apart.insert(apart.end(), coarse.length.begin(), coarse.length.end());
  apart.emplace_back(window.groups);
  apart.insert(apart.end(), phases.begin(), phases.end());
  apart.push_back(outputs);
  Ints interleave{0};
  Shape fine{x->shape()[0]};
  for (int64_t i = 0; i < rank; ++i) {
    interleave.insert(interleave.end(), {1 + i, rank + 2 + i});
    fine.push_back(coarse.length[i] * phases[i]);
  }
  interleave.insert(interleave.end(), {rank + 1, (2 * rank) + 2});
  fine.push_back(outputs * window.groups);
  Value result = with_shape(ops::transpose(with_shape(ops::transpose(y, last), apart), interleave), fine);
  for (int64_t i = 0; i < rank; ++i)
    result = section(result, i + 1, window.begin[i] - coarse.begin[i] * phases[i], window.length[i]);
  Ints first = ops::range(-1, rank + 1);
  first[0] = 0;
  first[1] = rank + 1;
  return ops::transpose(result, first);
}

}  // namespace

Value transposed_conv(const Value& x, const Value& weights, const TransposedWindow& window) {
  if (window.groups < 1) throw InvalidModel("the number of groups must be positive, not {}", window.groups);
  if (std::ranges::max(window.strides) > 1 && std::ranges::max(window.dilations) == 1)
    return by_phases(x, weights, window);
  return at_unit_stride(spread_out(x, window.strides), weights, window);
}

}  // namespace onefold::onnx
