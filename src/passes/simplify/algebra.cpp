#include <algorithm>
#include <cmath>

#include "ops/shape.h"
#include "passes/simplify/rules.h"

namespace onefold::passes {
namespace {

using enum scalar::Op;
using pattern::call;

// A constant of any shape that holds only this value. The two zeros differ, except for integers.
Pattern filled_with(double value) {
  return any().where([value](const Value& node) {
    const std::optional<Number> found = uniform_value(node);
    return found && found->as_double() == value &&
           (!is_float(found->type()) || std::signbit(found->as_double()) == std::signbit(value));
  });
}

// `value` in the shape of `node`, which it is an operand of. Null if the shape is decided at run time.
Value in_shape_of(const Value& value, const Value& node) {
  if (value->shape() == node->shape()) return value;
  return broadcasts_plainly(value->shape(), node->shape()) ? ops::broadcast_to(value, node->shape())
                                                           : nullptr;
}

Value just_x(const Match& match, const Uses& /*uses*/) { return in_shape_of(match["x"], match.root()); }

// Integers and floats never count as widening into each other: they overflow in different ways.
bool widens(const Value& cast) {
  const DType from = cast->inputs[0]->dtype();
  const DType to = cast->dtype();
  if (is_narrow(from) || is_narrow(to)) return false;
  if (from == DType::kBool) return true;
  if (byte_size(to) <= byte_size(from)) return false;
  if (is_float(from)) return is_float(to);
  return is_signed_integer(to) || (is_unsigned_integer(from) && is_unsigned_integer(to));
}

Value cast_x(const Match& match, const Uses& /*uses*/) {
  return ops::cast(match["x"], match.root()->dtype());
}

Value expand_power(const Match& match, const Uses& /*uses*/) {
  const Value& x = match["x"];
  if (x->shape() != match.root()->shape()) return nullptr;
  const double exponent = scalar_value(match["exponent"]);
  if (exponent == 1) return x;
  if (exponent == 2) return ops::multiply(x, x);
  // Rounds twice.
  if (exponent == 3 && !is_half(x->dtype())) return ops::multiply(ops::multiply(x, x), x);
  if (!is_float(x->dtype())) return nullptr;
  if (exponent == -1) return ops::divide(ops::literal(x->dtype(), 1), x);
  if (exponent != 0.5) return nullptr;
  // Unlike sqrt, the power is inf at -inf and +0 at -0.
  return ops::where(ops::apply(kEqual, {x, ops::literal(x->dtype(), -HUGE_VAL)}),
                    ops::literal(x->dtype(), HUGE_VAL), ops::apply(kAbs, {ops::apply(kSqrt, {x})}));
}

Value multiply_by_reciprocal(const Match& match, const Uses& /*uses*/) {
  const Value& x = match["x"];
  const double divisor = scalar_value(match["divisor"]);
  int exponent = 0;
  if (!is_float(x->dtype()) || x->shape() != match.root()->shape() ||
      std::abs(std::frexp(divisor, &exponent)) != 0.5)
    return nullptr;
  const double reciprocal = 1 / divisor;
  const bool exact =
      std::isfinite(reciprocal) && Number::from_double(x->dtype(), reciprocal).as_double() == reciprocal;
  return exact ? ops::multiply(x, ops::literal(x->dtype(), reciprocal)) : nullptr;
}

// Exporters build masks from tests such as position >= 0.
Value always_true(const Match& match, const Uses& /*uses*/) {
  if (!sym::prove_nonnegative(match["iota"]->attrs.get<sym::Exprs>("value")[0])) return nullptr;
  return ops::broadcast_to(ops::literal(DType::kBool, 1), match.root()->shape());
}

// The root on operands that `shrink` has made smaller, broadcast again if they no longer span its shape.
Value on_smaller_operands(const Value& root, Value (*shrink)(const Value&)) {
  Values operands;
  for (const Value& input : root->inputs) operands.push_back(shrink(input));
  const auto is_plain = [&](const Value& operand) {
    return broadcasts_plainly(operand->shape(), root->shape());
  };
  if (operands == root->inputs || !std::ranges::all_of(operands, is_plain)) return nullptr;
  return in_shape_of(graph::make(*root->op, std::move(operands), root->attrs), root);
}

Value skip_broadcasts(const Match& match, const Uses& /*uses*/) {
  return on_smaller_operands(match.root(), [](const Value& operand) {
    return operand->is(ops::kBroadcastTo) ? operand->inputs[0] : operand;
  });
}

// Constants of rank 0 become immediates in a kernel.
Value use_scalars(const Match& match, const Uses& /*uses*/) {
  const Value& root = match.root();
  const auto keeps_rank = [&](const Value& input) {
    return input->rank() == root->rank() && !graph::single_value(input);
  };
  if (std::ranges::none_of(root->inputs, keeps_rank)) return nullptr;
  return on_smaller_operands(root, [](const Value& operand) {
    const std::optional<Number> value = graph::single_value(operand);
    return value && operand->rank() > 0 ? graph::constant(Tensor::scalar(*value)) : operand;
  });
}

}  // namespace

Rules algebra_rules() {
  const Pattern x = any("x");
  const Pattern yes = filled_with(1).with_dtype(DType::kBool);
  const Pattern no = filled_with(0).with_dtype(DType::kBool);
  const Pattern positions = call(ops::prim::kIota).with_dtype(DType::kI64).as("iota");
  const Pattern cast = call(ops::kCast, {x});
  const auto keeps_type = [](const Value& node) { return node->dtype() == node->inputs[0]->dtype(); };
  return {
      {"x * 1", either({map_of(kMultiply, {x, filled_with(1)}), map_of(kDivide, {x, filled_with(1)})}),
       just_x},
      // x + 0 is not x, if x is -0.
      {"x - 0", either({map_of(kSubtract, {x, filled_with(0)}), map_of(kAdd, {x, filled_with(-0.0)})}),
       just_x},
      {"x and true", either({map_of(kAnd, {x, yes}), map_of(kOr, {x, no})}), just_x},
      {"known condition", either({map_of(kSelect, {yes, x, any()}), map_of(kSelect, {no, any(), x})}),
       just_x},
      {"position that is never negative", map_of(kLessEqual, {pattern::scalar(0), positions}), always_true},
      {"no-op cast", cast.where(keeps_type), just_x},
      {"cast of widening cast", call(ops::kCast, {cast.where(widens)}), cast_x},
      {"constant power", map_of(kPower, {x, pattern::scalar().as("exponent")}), expand_power},
      {"division by a power of two", map_of(kDivide, {x, pattern::scalar().as("divisor")}),
       multiply_by_reciprocal},
      {"broadcast operand", any().where(is_elementwise), skip_broadcasts},
      {"operand of one element", any().where(is_elementwise), use_scalars},
  };
}

}  // namespace onefold::passes
