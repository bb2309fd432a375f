#include "kernels/elements.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "graph/function.h"
#include "graph/structure.h"
#include "kernels/math.h"
#include "kernels/packed_weights.h"
#include "ops/primitives.h"

namespace onefold::kernels {
namespace {

namespace prim = ops::prim;
using graph::Value;
using loop::Expr;
using loop::Guard;

// Stacked concatenations or stencils can double the indices that a value is read at, at each step.
constexpr size_t kMaxReadsOfComputedValue = 64;

Expr listed_size(const graph::Node& node, const sym::Exprs& index) {
  const auto& values = node.attrs.get<sym::Exprs>("values");
  const sym::Expr position = sym::flatten(index, node.shape());
  Expr result = loop::index_value(values.empty() ? 0 : values.back());
  for (int64_t i = std::ssize(values) - 2; i >= 0; --i) {
    result = loop::select(loop::holds({i - position}), loop::index_value(values[i]), result);
  }
  return loop::convert(result, node.dtype());
}

Guard within(const sym::Expr& position, const sym::Expr& size) {
  return loop::simplify({position, size - position - 1});
}

bool is_positive_zero(const Expr& value) {
  return value->kind == loop::ExprNode::Kind::kConstant && value->number.as_double() == 0 &&
         !std::signbit(value->number.as_double());
}

}  // namespace

sym::Exprs map_index(const graph::Node& node, std::string_view key, const graph::Shape& shape,
                     const sym::Exprs& index) {
  return sym::substitute(node.attrs.get<sym::Exprs>(key), sym::bind(sym::axes(shape), index));
}

Expr Elements::at(const Value& node, const sym::Exprs& index, const Guard& guard) {
  if (const auto found = definitions_.find(node.get()); found != definitions_.end()) return found->second();
  if (const auto number = graph::single_value(node)) return loop::constant(*number);
  for (const Element& element : known_[node.get()]) {
    if (element.index == index && element.guard == guard) return element.value;
  }
  if (known_[node.get()].size() == kMaxReadsOfComputedValue && !problem_.is_stored(node))
    throw TooManyElements();
  Expr value = compute(node, index, guard);
  known_[node.get()].push_back({index, guard, value});
  return value;
}

Expr Elements::compute(const Value& node, const sym::Exprs& index, const Guard& guard) {
  if (problem_.is_stored(node)) return loop::load(buffer(node), sym::flatten(index, node->shape()), guard);
  if (node->is(prim::kMap)) {
    loop::Exprs operands;
    for (const Value& input : node->inputs)
      operands.push_back(input->rank() == 0 ? at(input, {}) : at(input, index, guard));
    return apply_math(prim::scalar_op(*node), std::move(operands));
  }
  if (node->is(prim::kConvert)) return loop::convert(at(node->inputs[0], index, guard), node->dtype());
  if (node->is(prim::kBitcast)) return loop::bitcast(at(node->inputs[0], index, guard), node->dtype());
  if (node->is(prim::kView))
    return at(node->inputs[0], map_index(*node, "index", node->shape(), index), guard);
  if (node->is(prim::kIota))
    return loop::convert(loop::index_value(map_index(*node, "value", node->shape(), index)[0]),
                         node->dtype());
  if (node->is(prim::kDims)) return listed_size(*node, index);
  if (node->is(prim::kPad)) return padded(*node, index, guard);
  if (node->is(prim::kConcat)) return concatenated(*node, index, guard);
  if (node->is(prim::kGather)) return gathered(*node, index, guard);
  if (is_compressed_constant(*node)) return decoded(node, index, guard);
  throw InternalError("{} cannot be computed element by element", node->op->name);
}

Expr Elements::padded(const graph::Node& node, const sym::Exprs& index, const Guard& guard) {
  const Value& x = node.inputs[0];
  const auto& before = node.attrs.get<sym::Exprs>("before");
  const auto& after = node.attrs.get<sym::Exprs>("after");
  sym::Exprs inner = index;
  Guard inside;
  for (size_t i = 0; i < index.size(); ++i) {
    inner[i] = index[i] - before[i];
    if (before[i] != 0) inside.push_back(inner[i]);
    if (after[i] != 0) inside.push_back(x->shape()[i] - inner[i] - 1);
  }
  inside = loop::simplify(inside);
  Expr value = at(x, inner, guard & inside);
  const Expr fill = at(node.inputs[1], {});
  // A guarded load gives 0 by itself.
  if (is_positive_zero(fill) && problem_.is_stored(x) && value->kind == loop::ExprNode::Kind::kLoad)
    return value;
  return loop::select(loop::holds(inside), value, fill);
}

Expr Elements::concatenated(const graph::Node& node, const sym::Exprs& index, const Guard& guard) {
  const int64_t axis = node.attrs.get<int64_t>("axis");
  Expr result;
  sym::Expr end = node.shape()[axis];
  for (size_t i = node.inputs.size(); i-- > 0;) {
    const Value& part = node.inputs[i];
    const sym::Expr& size = part->shape()[axis];
    sym::Exprs inner = index;
    inner[axis] = index[axis] - (end - size);
    if (size != 0 && !sym::prove_less(inner[axis], 0) && !sym::prove_less_equal(size, inner[axis])) {
      const Expr value = at(part, inner, guard & within(inner[axis], size));
      result = result ? loop::select(loop::holds(loop::below(index[axis], end)), value, result) : value;
    }
    end = end - size;
  }
  return result ? result : loop::constant(node.dtype(), 0);
}

Expr Elements::gathered(const graph::Node& node, const sym::Exprs& index, const Guard& guard) {
  const Value& data = node.inputs[0];
  const auto& axes = node.attrs.get<Ints>("axes");
  sym::Exprs inner = map_index(node, "index", node.shape(), index);
  // A bad coordinate counts as 0, which is itself out of range if the axis is empty.
  Guard not_empty;
  for (const int64_t axis : axes) {
    inner[axis] = sym::index(builder_.unique_name("found"), data->shape()[axis]);
    not_empty.push_back(data->shape()[axis] - 1);
  }
  Expr result = at(data, inner, guard & loop::simplify(not_empty));
  for (size_t n = 0; n < axes.size(); ++n) {
    result = loop::lookup(inner[axes[n]], at(node.inputs[n + 1], index, guard), guard, result);
  }
  return result;
}

Expr Elements::decoded(const Value& dequantize, const sym::Exprs& index, const Guard& guard) {
  const int64_t axis = ops::natural_depth_axis(*dequantize);
  if (dequantize->rank() == 2 && ops::can_pack(*dequantize, axis)) {
    const PackedWeights weights(dequantize, axis, problem_.target, *this);
    return loop::convert(weights.element(index[1 - axis], index[axis], guard), dequantize->dtype());
  }
  graph::Value& expansion = expansions_[dequantize.get()];
  if (!expansion) expansion = graph::expand_fully(dequantize, dequantize->inputs);
  return at(expansion, index, guard);
}

loop::Buffer Elements::buffer(const Value& node) {
  for (const auto& [value, buffer] : buffers_) {
    if (value == node) return buffer;
  }
  return buffers_.emplace_back(node, builder_.argument(node == problem_.root ? "out" : "in", node->dtype()))
      .second;
}

Kernel Elements::finish(std::string schedule, sym::Expr flops) {
  Kernel kernel{.function = builder_.finish(), .schedule = std::move(schedule), .flops = std::move(flops)};
  for (const auto& [value, buffer] : buffers_) {
    if (std::ranges::find(kernel.function.arguments, buffer) != kernel.function.arguments.end())
      kernel.buffers.push_back(value);
  }
  return kernel;
}

}  // namespace onefold::kernels
