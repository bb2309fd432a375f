// The primitives' type rules. Their meaning is in reference.cpp.
#include "ops/primitives.h"

#include <algorithm>

#include "base/error.h"
#include "ops/rules.h"

namespace onefold::ops::prim {
namespace {

using graph::Call;
using graph::OpKind;
using graph::Type;

scalar::Op scalar_op_named(const graph::Attrs& attrs) {
  const auto& name = attrs.get<std::string>("op");
  if (const auto op = scalar::find_op(name)) return *op;
  throw InvalidModel("there is no scalar operation '{}'", name);
}

// Requires `length` expressions whose only index variables are those of `shape`.
void require_index_map(const sym::Exprs& index, int64_t length, const Shape& shape) {
  require_length(index.size(), length, "the index map");
  const sym::Exprs variables = sym::axes(shape);
  for (const sym::Expr& entry : index) {
    sym::for_each_variable(entry, [&](const sym::AtomPtr& atom) {
      const auto is_atom = [&](const sym::Expr& v) { return v != 0 && sym::compare(*v.atom(), *atom) == 0; };
      if (atom->kind == sym::Atom::Kind::kIndex && std::ranges::none_of(variables, is_atom)) {
        throw InvalidModel("{} is not an axis of {}", atom->name, sym::to_string(shape));
      }
    });
  }
}

Shape common_shape(Call& call, Shape a, const Shape& b) {
  if (a.size() != b.size()) {
    throw InvalidModel("the shapes {} and {} differ in rank", sym::to_string(a), sym::to_string(b));
  }
  for (size_t i = 0; i < a.size(); ++i) a[i] = unify(call, a[i], b[i], "the inputs' sizes");
  return a;
}

Type infer_dims(Call& call) {
  require_inputs(call, 0);
  const auto dtype = call.attrs.get<DType>("dtype");
  const auto& shape = call.attrs.get<Ints>("shape");
  if (is_float(dtype) || is_narrow(dtype)) throw InvalidModel("sizes cannot be held in {}", name(dtype));
  if (std::ranges::any_of(shape, [](int64_t size) { return size < 0; })) {
    throw InvalidModel("the shape {} has a negative size", to_string(shape));
  }
  require_index_map(call.attrs.get<sym::Exprs>("values"), element_count(shape), {});
  return Type::tensor(dtype, Shape(shape.begin(), shape.end()));
}

Type infer_iota(Call& call) {
  require_inputs(call, 0);
  const Shape& shape = shape_of(call);
  require_index_map(call.attrs.get<sym::Exprs>("value"), 1, shape);
  return Type::tensor(call.attrs.get<DType>("dtype"), shape);
}

Type infer_map(Call& call) {
  std::vector<DType> dtypes;
  Shape shape;
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    const Value& operand = call.tensor(i);
    dtypes.push_back(operand->dtype());
    if (operand->rank() == 0) continue;
    if (shape.empty()) {
      shape = operand->shape();
    } else {
      shape = common_shape(call, std::move(shape), operand->shape());
    }
  }
  return Type::tensor(scalar::result_type(scalar_op_named(call.attrs), dtypes), std::move(shape));
}

Type infer_convert(Call& call) {
  require_inputs(call, 1);
  return Type::tensor(call.attrs.get<DType>("dtype"), call.inputs[0]->shape());
}

Type infer_bitcast(Call& call) {
  Type type = infer_convert(call);
  if (const DType from = call.inputs[0]->dtype(); bit_count(from) != bit_count(type.dtype))
    throw InvalidModel("{} and {} differ in their number of bits", name(from), name(type.dtype));
  return type;
}

Type infer_view(Call& call) {
  require_inputs(call, 1);
  const Value& x = call.inputs[0];
  const Shape& shape = shape_of(call);
  require_index_map(call.attrs.get<sym::Exprs>("index"), x->rank(), shape);
  if (call.attrs.has("inverse")) {
    require_index_map(call.attrs.get<sym::Exprs>("inverse"), std::ssize(shape), x->shape());
  }
  return Type::tensor(x->dtype(), shape);
}

Type infer_pad(Call& call) {
  require_inputs(call, 2);
  const Value& x = call.inputs[0];
  require_same_dtype(x, call.inputs[1]);
  if (call.inputs[1]->rank() != 0) throw InvalidModel("the fill value must have rank 0");
  Shape shape = x->shape();
  for (const char* side : {"before", "after"}) {
    const auto& amounts = call.attrs.get<Shape>(side);
    require_length(amounts.size(), x->rank(), "the padding");
    for (size_t i = 0; i < shape.size(); ++i) {
      call.require_nonnegative(amounts[i], "the padding");
      shape[i] = shape[i] + amounts[i];
    }
  }
  return Type::tensor(x->dtype(), std::move(shape));
}

Type infer_concat(Call& call) {
  const Value& first = call.tensor(0);
  const int64_t axis = axis_of(call, first);
  Shape shape = first->shape();
  sym::Expr total;
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    const Value& part = call.tensor(i);
    require_same_dtype(first, part);
    if (part->rank() == first->rank()) shape[axis] = part->shape()[axis];
    shape = common_shape(call, std::move(shape), part->shape());
    total = total + part->shape()[axis];
  }
  shape[axis] = total;
  return Type::tensor(first->dtype(), std::move(shape));
}

Type infer_gather(Call& call) {
  const Value& data = call.tensor(0);
  const Shape& shape = call.tensor(1)->shape();
  require_inputs(call, 1 + axes_of(call, data).size());
  for (size_t i = 1; i < call.inputs.size(); ++i) {
    const Value& coordinates = call.inputs[i];
    if (!is_integer(coordinates->dtype())) {
      throw InvalidModel("indices must be integers, not {}", name(coordinates->dtype()));
    }
    common_shape(call, shape, coordinates->shape());
  }
  require_index_map(call.attrs.get<sym::Exprs>("index"), data->rank(), shape);
  return Type::tensor(data->dtype(), shape);
}

Type infer_reduce(Call& call) {
  require_inputs(call, 1);
  const Value& x = call.inputs[0];
  const scalar::Op op = scalar_op_named(call.attrs);
  // Each of these throws if the operation cannot reduce this type.
  scalar::identity(op, x->dtype());
  scalar::result_type(op, std::vector(2, x->dtype()));
  Shape shape = x->shape();
  for (const int64_t axis : axes_of(call, x)) shape[axis] = 1;
  return Type::tensor(x->dtype(), std::move(shape));
}

Shape extents_of(Call& call) {
  std::vector<std::optional<sym::Expr>> found;
  const int64_t limit = call.inputs[0]->rank() + call.inputs[1]->rank();
  for (size_t side = 0; side < 2; ++side) {
    const Shape& shape = call.inputs[side]->shape();
    const auto& loops = call.attrs.get<Ints>(side == 0 ? "a_loops" : "b_loops");
    require_length(loops.size(), std::ssize(shape), "the list of loops");
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const int64_t loop = loops[axis];
      if (loop < 0 || loop >= limit || std::ranges::count(loops, loop) != 1) {
        throw InvalidModel("the loops {} are repeated or out of range", to_string(loops));
      }
      if (loop >= std::ssize(found)) found.resize(loop + 1);
      auto& extent = found[loop];
      extent = extent ? unify(call, *extent, shape[axis], "the inner sizes") : shape[axis];
    }
  }
  Shape extents;
  for (const auto& extent : found) {
    if (!extent) throw InvalidModel("loop {} belongs to neither operand", extents.size());
    extents.push_back(*extent);
  }
  return extents;
}

Type infer_contract(Call& call) {
  require_inputs(call, 2);
  const DType dtype = scalar::result_type(scalar::Op::kMultiply,
                                          std::vector{call.inputs[0]->dtype(), call.inputs[1]->dtype()});
  Shape shape = extents_of(call);
  const int64_t rank = call.attrs.get<int64_t>("rank");
  if (rank < 0 || rank > std::ssize(shape)) {
    throw InvalidModel("{} loops cannot give a result of rank {}", shape.size(), rank);
  }
  shape.resize(rank);
  return Type::tensor(dtype, std::move(shape));
}

}  // namespace

const graph::Op kDims{.name = "dims",
                      .kind = OpKind::kInjective,
                      .infer = infer_dims,
                      .signature = "; dtype: dtype = int64, shape: ints, values: sizes",
                      .summary = "A small tensor whose elements are sizes, in row-major order."};
const graph::Op kIota{.name = "iota",
                      .kind = OpKind::kInjective,
                      .infer = infer_iota,
                      .signature = "; dtype: dtype = int64, shape: sizes, value: sizes",
                      .summary = "out[i] = value(i), for one expression of the index."};
const graph::Op kMap{.name = "map",
                     .kind = OpKind::kElementwise,
                     .infer = infer_map,
                     .signature = "operands...; op: string",
                     .summary = "One scalar operation. Each operand has the result's shape, or rank 0."};
const graph::Op kConvert{.name = "convert",
                         .kind = OpKind::kElementwise,
                         .infer = infer_convert,
                         .signature = "x; dtype: dtype",
                         .summary = "The primitive behind cast."};
const graph::Op kBitcast{.name = "bitcast",
                         .kind = OpKind::kElementwise,
                         .infer = infer_bitcast,
                         .signature = "x; dtype: dtype",
                         .summary = "The same bits as another type of as many."};
const graph::Op kView{
    .name = "view",
    .kind = OpKind::kInjective,
    .infer = infer_view,
    .signature = "x; shape: sizes, index: sizes, inverse?: sizes",
    .summary =
        "out[i] = x[index(i)]. If it only rearranges, `inverse` gives each element's place in the result."};
const graph::Op kPad{.name = "pad",
                     .kind = OpKind::kInjective,
                     .infer = infer_pad,
                     .signature = "x, fill; before: sizes, after: sizes",
                     .summary = "Surrounds x with `fill`, which has rank 0."};
const graph::Op kConcat{.name = "concat",
                        .kind = OpKind::kInjective,
                        .infer = infer_concat,
                        .signature = "parts...; axis: int",
                        .summary = "Joins the parts along an axis."};
const graph::Op kGather{
    .name = "gather",
    .kind = OpKind::kInjective,
    .infer = infer_gather,
    .signature = "data, coordinates...; axes: ints, index: sizes",
    .summary = "Reads data at the coordinates along `axes`, and at index(i) along the other axes."};
const graph::Op kReduce{.name = "reduce",
                        .kind = OpKind::kReduction,
                        .infer = infer_reduce,
                        .signature = "x; op: string, axes: ints",
                        .summary = "Reduces by a scalar operation. The axes stay, with size 1."};
const graph::Op kContract{
    .name = "contract",
    .kind = OpKind::kAnchor,
    .infer = infer_contract,
    .signature = "a, b; a_loops: ints, b_loops: ints, rank: int",
    .summary = "A sum of products over numbered loops, of which the first `rank` are the result's axes."};

Value dims(DType dtype, Ints shape, sym::Exprs values) {
  return make(kDims, {}, {{"dtype", dtype}, {"shape", std::move(shape)}, {"values", std::move(values)}});
}

Value iota(DType dtype, Shape shape, sym::Expr value) {
  return make(kIota, {},
              {{"dtype", dtype}, {"shape", std::move(shape)}, {"value", sym::Exprs{std::move(value)}}});
}

Value map(scalar::Op op, Values operands) {
  return make(kMap, std::move(operands), {{"op", std::string(scalar::info(op).name)}});
}

scalar::Op scalar_op(const graph::Node& node) { return scalar_op_named(node.attrs); }

Value convert(Value x, DType dtype) { return make(kConvert, {std::move(x)}, {{"dtype", dtype}}); }

Value bitcast(Value x, DType dtype) { return make(kBitcast, {std::move(x)}, {{"dtype", dtype}}); }

Value view(Value x, Shape shape, sym::Exprs index) {
  return make(kView, {std::move(x)}, {{"index", std::move(index)}, {"shape", std::move(shape)}});
}

Value rearrange(Value x, Shape shape, sym::Exprs index, sym::Exprs inverse) {
  return make(kView, {std::move(x)},
              {{"index", std::move(index)}, {"inverse", std::move(inverse)}, {"shape", std::move(shape)}});
}

Value pad(Value x, Value fill, Shape before, Shape after) {
  return make(kPad, {std::move(x), std::move(fill)},
              {{"after", std::move(after)}, {"before", std::move(before)}});
}

Value concat(Values parts, int64_t axis) { return make(kConcat, std::move(parts), {{"axis", axis}}); }

Value gather(Value data, Values coordinates, Ints axes, sym::Exprs index) {
  coordinates.insert(coordinates.begin(), std::move(data));
  return make(kGather, std::move(coordinates), {{"axes", std::move(axes)}, {"index", std::move(index)}});
}

Value reduce(scalar::Op op, Value x, Ints axes) {
  return make(kReduce, {std::move(x)},
              {{"axes", std::move(axes)}, {"op", std::string(scalar::info(op).name)}});
}

Value contract(Value a, Value b, Ints a_loops, Ints b_loops, int64_t rank) {
  return make(kContract, {std::move(a), std::move(b)},
              {{"a_loops", std::move(a_loops)}, {"b_loops", std::move(b_loops)}, {"rank", rank}});
}

Shape loop_extents(const graph::Node& contraction) {
  Call call(contraction.inputs, contraction.attrs);
  return extents_of(call);
}

}  // namespace onefold::ops::prim
