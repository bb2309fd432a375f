#include "ops/shape.h"

#include <algorithm>

#include "base/error.h"
#include "graph/structure.h"
#include "ops/broadcast.h"
#include "ops/rules.h"

namespace onefold::ops {
namespace {

using graph::Call;
using graph::OpKind;

Value expand_reshape(Call& call) {
  require_inputs(call, 1);
  const Value& x = call.inputs[0];
  const Shape& shape = shape_of(call);
  const sym::Expr before = sym::product(x->shape());
  const sym::Expr after = sym::product(shape);
  if (before != after) {
    call.require_equal(
        before, after,
        fmt::format("the element counts of {} and {}", sym::to_string(x->shape()), sym::to_string(shape)));
  }
  return reshaped(x, shape);
}

Value expand_transpose(Call& call) {
  require_inputs(call, 1);
  const Value& x = call.inputs[0];
  const auto& perm = call.attrs.get<Ints>("perm");
  if (!std::ranges::is_permutation(perm, range(0, x->rank()))) {
    throw InvalidModel("{} is not a permutation of {} axes", to_string(perm), x->rank());
  }
  const sym::Exprs from = sym::axes(x->shape());
  Shape shape;
  sym::Exprs inverse;
  for (const int64_t axis : perm) {
    shape.push_back(x->shape()[axis]);
    inverse.push_back(from[axis]);
  }
  const sym::Exprs to = sym::axes(shape);
  sym::Exprs index(perm.size());
  for (size_t i = 0; i < perm.size(); ++i) index[perm[i]] = to[i];
  return prim::rearrange(x, std::move(shape), std::move(index), std::move(inverse));
}

Value expand_broadcast_to(Call& call) {
  require_inputs(call, 1);
  const Shape& shape = shape_of(call);
  require_broadcast(call, call.inputs[0]->shape(), shape);
  return broadcast_view(call.inputs[0], shape);
}

// Requires that the `count` positions begin, begin + stride ... lie in [0, size).
void require_within(Call& call, const sym::Expr& begin, int64_t stride, const sym::Expr& count,
                    const sym::Expr& size) {
  const sym::Expr last = begin + (count - 1) * stride;
  for (const sym::Expr& margin : {stride < 0 ? last : begin, size - 1 - (stride < 0 ? begin : last)}) {
    // An empty slice may lie anywhere.
    if (!sym::prove_nonnegative(margin)) {
      call.require_nonnegative(sym::max(margin, -count), "the room between a slice and the end of its axis");
    }
  }
}

Value expand_strided_slice(Call& call) {
  require_inputs(call, 1);
  const Value& x = call.inputs[0];
  const Shape& shape = shape_of(call);
  const auto& begin = call.attrs.get<Shape>("begin");
  const auto& strides = call.attrs.get<Ints>("strides");
  for (const size_t length : {shape.size(), begin.size(), strides.size()}) {
    require_length(length, x->rank(), "each list of a slice");
  }
  sym::Exprs index = sym::axes(shape);
  for (size_t i = 0; i < index.size(); ++i) {
    require_within(call, begin[i], strides[i], shape[i], x->shape()[i]);
    index[i] = begin[i] + index[i] * strides[i];
  }
  return prim::view(x, shape, std::move(index));
}

Value expand_split(Call& call) {
  require_inputs(call, 1);
  const Value& x = call.inputs[0];
  const int64_t axis = axis_of(call, x);
  Values parts;
  sym::Expr begin;
  for (const sym::Expr& size : call.attrs.get<Shape>("sizes")) {
    Shape shape = x->shape();
    shape[axis] = size;
    sym::Exprs index = sym::axes(shape);
    index[axis] = index[axis] + begin;
    parts.push_back(prim::view(x, std::move(shape), std::move(index)));
    begin = begin + size;
  }
  call.require_equal(begin, x->shape()[axis], "the sum of the parts and the size that is split");
  return graph::tuple(std::move(parts));
}

Value expand_take(Call& call) {
  require_inputs(call, 2);
  const Value& data = call.inputs[0];
  const Value& indices = call.inputs[1];
  const int64_t axis = axis_of(call, data);
  Shape shape = data->shape();
  shape.insert(shape.erase(shape.begin() + axis), indices->shape().begin(), indices->shape().end());

  sym::Exprs index = sym::axes(shape);
  const auto first = index.begin() + axis;
  const auto last = first + indices->rank();
  const Value coordinates =
      shape == indices->shape() && axis == 0 ? indices : prim::view(indices, shape, sym::Exprs(first, last));
  index.insert(index.erase(first, last), 0);
  return prim::gather(data, {coordinates}, {axis}, std::move(index));
}

Value expand_gather_nd(Call& call) {
  require_inputs(call, 2);
  const Value& data = call.inputs[0];
  const Value& indices = call.inputs[1];
  const int64_t batch = call.attrs.get<int64_t>("batch_dims");
  if (batch < 0 || batch >= std::min(data->rank(), indices->rank())) {
    throw InvalidModel("batch_dims={} does not fit {} and {}", batch, data->type.str(), indices->type.str());
  }
  if (!indices->shape().back().is_constant())
    throw Unsupported("the last size of the indices must be constant");
  const int64_t depth = indices->shape().back().offset();
  if (depth < 1 || depth > data->rank() - batch) {
    throw InvalidModel("{} cannot be indexed by {} coordinates", data->type.str(), depth);
  }
  const int64_t outer = indices->rank() - 1;
  Shape shape(indices->shape().begin(), indices->shape().end() - 1);
  shape.insert(shape.end(), data->shape().begin() + batch + depth, data->shape().end());
  const sym::Exprs at = sym::axes(shape);

  sym::Exprs index(batch + depth);
  for (int64_t i = 0; i < batch; ++i) {
    call.require_equal(data->shape()[i], shape[i], "the batch sizes of the data and the indices");
    index[i] = at[i];
  }
  index.insert(index.end(), at.begin() + outer, at.end());
  Values coordinates;
  for (int64_t n = 0; n < depth; ++n) {
    sym::Exprs place(at.begin(), at.begin() + outer);
    place.emplace_back(n);
    coordinates.push_back(prim::view(indices, shape, std::move(place)));
  }
  return prim::gather(data, std::move(coordinates), range(batch, batch + depth), std::move(index));
}

Value expand_upsample(Call& call) {
  require_inputs(call, 1);
  const Value& x = call.inputs[0];
  const auto& scales = call.attrs.get<Ints>("scales");
  require_length(scales.size(), x->rank(), "the scales");
  Shape shape = x->shape();
  for (size_t i = 0; i < scales.size(); ++i) {
    if (scales[i] < 1) throw InvalidModel("the scales {} must be positive", to_string(scales));
    shape[i] = shape[i] * scales[i];
  }
  sym::Exprs index = sym::axes(shape);
  for (size_t i = 0; i < scales.size(); ++i) index[i] = sym::floor_div(index[i], scales[i]);
  return prim::view(x, std::move(shape), std::move(index));
}

}  // namespace

const graph::Op kReshape{.name = "reshape",
                         .kind = OpKind::kInjective,
                         .expand = expand_reshape,
                         .signature = "x; shape: sizes",
                         .summary = "The same elements in another shape."};
const graph::Op kTranspose{.name = "transpose",
                           .kind = OpKind::kInjective,
                           .expand = expand_transpose,
                           .signature = "x; perm: ints",
                           .summary = "Axis n of the result is axis perm[n] of x."};
const graph::Op kBroadcastTo{.name = "broadcast_to",
                             .kind = OpKind::kInjective,
                             .expand = expand_broadcast_to,
                             .signature = "x; shape: sizes",
                             .summary = "As numpy.broadcast_to."};
const graph::Op kStridedSlice{.name = "strided_slice",
                              .kind = OpKind::kInjective,
                              .expand = expand_strided_slice,
                              .signature = "x; begin: sizes, shape: sizes, strides: ints",
                              .summary = "out[i] = x[begin + i * strides]."};
const graph::Op kSplit{.name = "split",
                       .kind = OpKind::kInjective,
                       .expand = expand_split,
                       .signature = "x; axis: int, sizes: sizes",
                       .summary = "A tuple of the parts of x along an axis."};
const graph::Op kTake{.name = "take",
                      .kind = OpKind::kInjective,
                      .expand = expand_take,
                      .signature = "data, indices; axis: int = 0",
                      .summary = "As numpy.take. A negative index counts from the end."};
const graph::Op kGatherNd{
    .name = "gather_nd",
    .kind = OpKind::kInjective,
    .expand = expand_gather_nd,
    .signature = "data, indices; batch_dims: int = 0",
    .summary = "The slices of data whose leading coordinates the last axis of indices lists."};
const graph::Op kUpsample{.name = "upsample",
                          .kind = OpKind::kInjective,
                          .expand = expand_upsample,
                          .signature = "x; scales: ints",
                          .summary = "Repeats each element scales[n] times along each axis n."};

Value reshape(Value x, Shape shape) { return make(kReshape, {std::move(x)}, {{"shape", std::move(shape)}}); }

Value transpose(Value x, Ints perm) { return make(kTranspose, {std::move(x)}, {{"perm", std::move(perm)}}); }

Value broadcast_to(Value x, Shape shape) {
  return make(kBroadcastTo, {std::move(x)}, {{"shape", std::move(shape)}});
}

Value strided_slice(Value x, Shape begin, Shape shape, Ints strides) {
  return make(kStridedSlice, {std::move(x)},
              {{"begin", std::move(begin)}, {"shape", std::move(shape)}, {"strides", std::move(strides)}});
}

Value split(Value x, int64_t axis, Shape sizes) {
  return make(kSplit, {std::move(x)}, {{"axis", axis}, {"sizes", std::move(sizes)}});
}

Value take(Value data, Value indices, int64_t axis) {
  return make(kTake, {std::move(data), std::move(indices)}, {{"axis", axis}});
}

Value gather_nd(Value data, Value indices, int64_t batch_dims) {
  return make(kGatherNd, {std::move(data), std::move(indices)}, {{"batch_dims", batch_dims}});
}

Value upsample(Value x, Ints scales) {
  return make(kUpsample, {std::move(x)}, {{"scales", std::move(scales)}});
}

}  // namespace onefold::ops
