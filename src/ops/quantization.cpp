#include "ops/quantization.h"

#include "base/error.h"
#include "ops/elementwise.h"
#include "ops/rules.h"

namespace onefold::ops {
namespace {

using graph::Call;
using prim::map;
using enum scalar::Op;

Value expand_dequantize(Call& call) {
  require_inputs(call, call.inputs.size() > 2 ? 3 : 2);
  const int64_t bits = call.attrs.get<int64_t>("bits");
  const Value x = bits == 0 ? call.inputs[0] : unpacked(call.inputs[0], bits);
  if (!is_integer(x->dtype())) throw InvalidModel("expected integers, not {}", x->type.str());
  require_float(call.inputs[1]);
  const Grouping grouping{call.attrs.get<int64_t>("axis"), call.attrs.get<int64_t>("block")};
  const Value scale = for_each_element(call, widened(call.inputs[1]), x->shape(), grouping);
  Value centred = x;
  if (call.inputs.size() > 2) {
    const Value& zero_point = call.inputs[2];
    if (!is_float(zero_point->dtype())) require_same_dtype(x, zero_point);
    // A float32 would round wide integers before their difference is taken.
    const DType exact = byte_size(x->dtype()) > 2 ? DType::kF64 : scale->dtype();
    centred = map(kSubtract, {converted(x, exact),
                              for_each_element(call, converted(zero_point, exact), x->shape(), grouping)});
  }
  return converted(map(kMultiply, {converted(centred, scale->dtype()), scale}), call.inputs[1]->dtype());
}

}  // namespace

const graph::Op kDequantize{
    .name = "dequantize",
    .kind = graph::OpKind::kInjective,
    .expand = expand_dequantize,
    .signature = "x, scale, zero_point?; axis: int = 0, block: int = 0, bits: int = 0",
    .summary =
        "(x - zero_point) * scale, per tensor, along `axis`, or per block along it. With `bits`, each byte "
        "of x "
        "holds several numbers of the last axis, the first one lowest."};

Value dequantize(Value x, Value scale, Value zero_point, Grouping grouping, int64_t bits) {
  Values inputs{std::move(x), std::move(scale)};
  if (zero_point) inputs.push_back(std::move(zero_point));
  return make(kDequantize, std::move(inputs),
              {{"axis", grouping.axis}, {"bits", bits}, {"block", grouping.block}});
}

Value for_each_element(Call& call, const Value& parameter, const Shape& shape, Grouping grouping) {
  if (parameter->rank() == 0) return parameter;
  const auto [axis, block] = grouping;
  if (axis < 0 || axis >= std::ssize(shape))
    throw InvalidModel("the axis {} is out of range for rank {}", axis, shape.size());
  if (block < 0) throw InvalidModel("the size of a block cannot be {}", block);
  Shape wanted = shape;
  sym::Exprs index = sym::axes(shape);
  if (block == 0) {
    wanted = {shape[axis]};
    index = {index[axis]};
  } else {
    wanted[axis] = sym::ceil_div(shape[axis], block);
    index[axis] = sym::floor_div(index[axis], block);
  }
  require_length(parameter->rank(), std::ssize(wanted), "the shape of the scales or zero points");
  for (size_t i = 0; i < wanted.size(); ++i)
    call.require_equal(parameter->shape()[i], wanted[i], "the counts of scales or zero points and of groups");
  return prim::view(parameter, shape, std::move(index));
}

Value unpacked(const Value& bytes, int64_t bits) {
  if (bits != 2 && bits != 4 && bits != 8)
    throw InvalidModel("packed numbers have 2, 4 or 8 bits, not {}", bits);
  if (bytes->dtype() != DType::kU8 || bytes->rank() == 0)
    throw InvalidModel("packed numbers lie along an axis of uint8, not in {}", bytes->type.str());
  if (bits == 8) return bytes;
  const int64_t per_byte = 8 / bits;
  Shape shape = bytes->shape();
  shape.back() = shape.back() * per_byte;
  sym::Exprs index = sym::axes(shape);
  const Value shifts = prim::iota(DType::kU8, shape, sym::mod(index.back(), per_byte) * bits);
  index.back() = sym::floor_div(index.back(), per_byte);
  const Value shifted = map(kRightShift, {prim::view(bytes, shape, std::move(index)), shifts});
  return map(kAnd, {shifted, literal(DType::kU8, (1 << bits) - 1)});
}

}  // namespace onefold::ops
