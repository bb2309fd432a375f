#include "ops/transposed_conv.h"

#include <algorithm>

#include "base/error.h"
#include "ops/elementwise.h"
#include "ops/rules.h"
#include "ops/shape.h"
#include "ops/slicing.h"

namespace onefold::ops {
namespace {

using sym::Expr;

struct TransposedWindow {
  Ints strides;
  Ints dilations;
  int64_t groups = 1;
  // The part of the full result that is wanted, along each spatial axis. It is 0 past the full result's end.
  Shape begin;
  Shape length;
};

Value with_channels_last(const Value& x) {
  Ints perm = range(0, x->rank());
  std::rotate(perm.begin() + 1, perm.begin() + 2, perm.end());
  return transpose(x, std::move(perm));
}

Value with_channels_first(const Value& x) {
  Ints perm = range(0, x->rank());
  std::rotate(perm.begin() + 1, perm.end() - 1, perm.end());
  return transpose(x, std::move(perm));
}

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
  return reshape(pad_or_crop(reshape(x, split), literal(x->dtype(), 0), Shape(gaps.size()), gaps),
                 std::move(joined));
}

// From [inputs, outputs / groups, window...] to [outputs, inputs / groups, window backwards...].
Value mirrored(const Value& weights, int64_t groups) {
  Shape shape = weights->shape();
  shape[0] = sym::floor_div(shape[0], groups);
  shape.insert(shape.begin(), groups);
  Ints perm = range(0, std::ssize(shape));
  std::swap(perm[1], perm[2]);
  const Value swapped = transpose(reshape(weights, shape), std::move(perm));
  shape[0] = shape[2] * groups;
  shape.erase(shape.begin() + 2);
  Shape begin(shape.size());
  Ints strides(shape.size(), 1);
  for (size_t axis = 2; axis < shape.size(); ++axis) {
    begin[axis] = shape[axis] - 1;
    strides[axis] = -1;
  }
  return strided_slice(reshape(swapped, shape), std::move(begin), shape, std::move(strides));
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
  const Window plain{Ints(window.begin.size(), 1), window.dilations, Shape(before.begin() + 2, before.end()),
                     Shape(after.begin() + 2, after.end())};
  return conv(data, mirrored(weights, window.groups), plain, window.groups);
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
  const Value padded = pad_or_crop(weights, literal(weights->dtype(), 0), Shape(spare.size()), spare);
  const Value y = at_unit_stride(x, reshape(transpose(reshape(padded, split), to_channels), joined), coarse);

  // Interleaved with the channels last, which is how the convolutions on both sides will want them.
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
  Value result = reshape(transpose(reshape(with_channels_last(y), apart), interleave), fine);
  for (int64_t i = 0; i < rank; ++i)
    result = section(result, i + 1, window.begin[i] - coarse.begin[i] * phases[i], window.length[i]);
  return with_channels_first(result);
}

TransposedWindow checked_window(graph::Call& call, const Value& x, const Value& weights) {
  const Window stated = window_of(call.attrs);
  const auto& extra = call.attrs.get<Shape>("output_padding");
  for (const size_t length : {stated.strides.size(), stated.dilations.size(), stated.pad_before.size(),
                              stated.pad_after.size(), extra.size()})
    require_length(length, x->rank() - 2, "each list of the window");
  TransposedWindow window{stated.strides, stated.dilations, call.attrs.get<int64_t>("groups"),
                          stated.pad_before};
  if (std::min({window.groups, std::ranges::min(window.strides), std::ranges::min(window.dilations)}) < 1)
    throw InvalidModel("the strides, the dilations and the number of groups must be positive");
  call.require_equal(x->shape()[1], weights->shape()[0], "the channels of the data and of the weights");
  call.require_equal(sym::mod(x->shape()[1], window.groups), 0,
                     "the channels left over by the groups, and 0");
  for (size_t i = 0; i < extra.size(); ++i) {
    for (const Expr& amount : {stated.pad_before[i], stated.pad_after[i], extra[i]})
      call.require_nonnegative(amount, "the padding");
    const Expr full =
        (x->shape()[i + 2] - 1) * window.strides[i] + (weights->shape()[i + 2] - 1) * window.dilations[i] + 1;
    window.length.push_back(full + extra[i] - stated.pad_before[i] - stated.pad_after[i]);
  }
  return window;
}

template <int64_t kRank>
Value expand_conv_transpose(graph::Call& call) {
  require_inputs(call, 2);
  for (const Value& input : call.inputs) {
    if (input->rank() != kRank + 2)
      throw InvalidModel("expected rank {}, not {}", kRank + 2, input->type.str());
  }
  const bool is_last = call.attrs.flag("channels_last");
  const Value x = is_last ? with_channels_first(call.inputs[0]) : call.inputs[0];
  const Value& weights = call.inputs[1];
  const TransposedWindow window = checked_window(call, x, weights);
  const Value y = std::ranges::max(window.strides) > 1 && std::ranges::max(window.dilations) == 1
                      ? by_phases(x, weights, window)
                      : at_unit_stride(spread_out(x, window.strides), weights, window);
  return is_last ? with_channels_last(y) : y;
}

template <int64_t kRank>
constexpr graph::Op transposed_op(std::string_view name, std::string_view signature) {
  return {
      .name = name,
      .kind = graph::OpKind::kAnchor,
      .expand = expand_conv_transpose<kRank>,
      .signature = signature,
      .summary = "Transposed convolution with no bias. Weights are [inputs, outputs / groups, window...]."};
}

#define SIGNATURE(ones, zeros)                                                                    \
  "x, weights; groups: int = 1, strides: ints = " ones ", dilations: ints = " ones                \
  ", pad_before: sizes = " zeros ", pad_after: sizes = " zeros ", output_padding: sizes = " zeros \
  ", channels_last: flag = false"

}  // namespace

const graph::Op kConv1dTranspose = transposed_op<1>("conv1d_transpose", SIGNATURE("[1]", "[0]"));
const graph::Op kConv2dTranspose = transposed_op<2>("conv2d_transpose", SIGNATURE("[1, 1]", "[0, 0]"));
const graph::Op kConv3dTranspose = transposed_op<3>("conv3d_transpose", SIGNATURE("[1, 1, 1]", "[0, 0, 0]"));

Value conv_transpose(Value x, Value weights, const Window& window, Shape output_padding, int64_t groups) {
  if (x->rank() > 5) throw Unsupported("a window slides over at most 3 axes, not {}", x->rank() - 2);
  const graph::Op& beyond_one = x->rank() == 4 ? kConv2dTranspose : kConv3dTranspose;
  const graph::Op& op = x->rank() <= 3 ? kConv1dTranspose : beyond_one;
  return make(op, {std::move(x), std::move(weights)},
              {{"channels_last", int64_t{window.channels_last}},
               {"dilations", window.dilations},
               {"groups", groups},
               {"output_padding", std::move(output_padding)},
               {"pad_after", window.pad_after},
               {"pad_before", window.pad_before},
               {"strides", window.strides}});
}

bool is_conv_transpose(const graph::Node& node) {
  return node.is(kConv1dTranspose) || node.is(kConv2dTranspose) || node.is(kConv3dTranspose);
}

}  // namespace onefold::ops
