// Arithmetic, comparisons and logic.
#include <cmath>

#include "onnx/operators/common.h"

namespace onefold::onnx {
namespace {

using enum scalar::Op;

template <scalar::Op kOp>
Values of_one(Node& node) {
  return {unary(kOp, node.input(0))};
}

template <scalar::Op kOp>
Values of_two(Node& node) {
  return {binary(kOp, node.input(0), node.input(1))};
}

template <scalar::Op kOp>
Values swapped(Node& node) {
  return {binary(kOp, node.input(1), node.input(0))};
}

// Before opset 7 the second operand was aligned with the first at a stated axis.
template <Convert kConvert>
Values aligned(Node& node) {
  node.ignore({"broadcast"});
  if (node.has("axis")) {
    const int64_t rank = node.input(0)->rank();
    Shape shape = node.input(1)->shape();
    shape.resize(std::max<size_t>(shape.size(), rank - normal_axis(node.integer("axis"), rank)), 1);
    node.replace_input(1, with_shape(node.input(1), std::move(shape)));
  }
  return kConvert(node);
}

template <scalar::Op kOp>
Values extreme(Node& node) {
  Value result;
  for (const Value& x : node.all_inputs()) result = result ? binary(kOp, result, x) : x;
  return {result};
}

Value total(Node& node) {
  Value result;
  for (const Value& x : node.all_inputs()) {
    ops::require_same_dtype(node.input(0), x);
    result = result ? result + widen(x) : widen(x);
  }
  return result;
}

Values sum(Node& node) { return {as_type(total(node), node.input(0)->dtype())}; }

Values mean(Node& node) {
  return {as_type(total(node) / static_cast<double>(node.all_inputs().size()), node.input(0)->dtype())};
}

// The exponent may be of another type.
Values power(Node& node) {
  const DType base = node.input(0)->dtype();
  const DType exponent = node.input(1)->dtype();
  DType common = base;
  if (base != exponent && is_half(base)) common = DType::kF32;
  if (exponent == DType::kF64 || (!is_float(base) && is_float(exponent))) common = DType::kF64;
  return {as_type(binary(kPower, as_type(node.input(0), common), as_type(node.input(1), common)), base)};
}

Values mod(Node& node) {
  const Value& divisor = node.input(1);
  const Value rest = binary(kRemainder, node.input(0), divisor);
  if (node.flag("fmod") || is_unsigned_integer(rest->dtype())) return {rest};
  // The result has the divisor's sign, even if it is a float's zero.
  const Value zero = like(rest, 0);
  const Value negative = less(divisor, zero);
  const Value moved = ops::where(binary(kXor, less(rest, zero), negative), rest + divisor, rest);
  const Value signed_zero = is_float(rest->dtype()) ? ops::where(negative, like(rest, -0.0), zero) : zero;
  return {ops::where(equal(rest, zero), signed_zero, moved)};
}

Values bit_shift(Node& node) {
  if (!node.has("direction")) throw InvalidModel("the attribute 'direction' is missing");
  const bool left = node.choice("direction", {"LEFT", "RIGHT"}) == 0;
  return {binary(left ? kLeftShift : kRightShift, node.input(0), node.input(1))};
}

Values reciprocal(Node& node) { return {1 / node.input(0)}; }

// Unlike exp(x) - 1, this product does not cancel near 0.
Value exp_minus_one(Node& /*node*/, const Value& x) { return unary(kTanh, x * 0.5) * (unary(kExp, x) + 1); }

Values erf(Node& node) {
  const Value& x = node.input(0);
  return {as_type(unary(kErf, is_float(x->dtype()) ? x : as_type(x, DType::kF32)), x->dtype())};
}

Values sign(Node& node) {
  const Value& x = node.input(0);
  const Value zero = like(x, 0);
  return {ops::where(less(zero, x), like(x, 1), ops::where(less(x, zero), like(x, -1), x))};
}

Value with_arithmetic(const Value& x) { return is_narrow_float(x->dtype()) ? as_type(x, DType::kF32) : x; }

Values test_nan(Node& node) { return {is_nan(with_arithmetic(node.input(0)))}; }

Values test_infinity(Node& node) {
  const Value x = with_arithmetic(node.input(0));
  ops::require_float(x);
  // Nothing equals NaN.
  const Value high = like(x, node.flag("detect_positive", true) ? INFINITY : NAN);
  const Value low = like(x, node.flag("detect_negative", true) ? -INFINITY : NAN);
  return {binary(kOr, equal(x, high), equal(x, low))};
}

Values where(Node& node) { return {ops::where(node.input(0), node.input(1), node.input(2))}; }

constexpr auto kRows = std::to_array<Row>({
    {"Abs", 1, of_one<kAbs>},
    {"Acos", 7, of_one<kAcos>},
    {"Acosh", 9, of_one<kAcosh>},
    {"Add", 1, aligned<of_two<kAdd>>},
    {"Add", 7, of_two<kAdd>},
    {"And", 1, aligned<of_two<kAnd>>},
    {"And", 7, of_two<kAnd>},
    {"Asin", 7, of_one<kAsin>},
    {"Asinh", 9, of_one<kAsinh>},
    {"Atan", 7, of_one<kAtan>},
    {"Atanh", 9, of_one<kAtanh>},
    {"BitShift", 11, bit_shift},
    {"BitwiseAnd", 18, of_two<kAnd>},
    {"BitwiseNot", 18, of_one<kNot>},
    {"BitwiseOr", 18, of_two<kOr>},
    {"BitwiseXor", 18, of_two<kXor>},
    {"Ceil", 1, of_one<kCeil>},
    {"Cos", 7, of_one<kCos>},
    {"Cosh", 9, of_one<kCosh>},
    {"Div", 1, aligned<of_two<kDivide>>},
    {"Div", 7, of_two<kDivide>},
    {"Equal", 1, aligned<of_two<kEqual>>},
    {"Equal", 7, of_two<kEqual>},
    {"Erf", 9, erf},
    {"Exp", 1, of_one<kExp>},
    {"Expm1", 29, formula<exp_minus_one>},
    {"Floor", 1, of_one<kFloor>},
    {"Greater", 1, aligned<swapped<kLess>>},
    {"Greater", 7, swapped<kLess>},
    {"GreaterOrEqual", 12, swapped<kLessEqual>},
    {"IsInf", 10, test_infinity},
    {"IsNaN", 9, test_nan},
    {"Less", 1, aligned<of_two<kLess>>},
    {"Less", 7, of_two<kLess>},
    {"LessOrEqual", 12, of_two<kLessEqual>},
    {"Log", 1, of_one<kLog>},
    {"Log1p", 29, of_one<kLog1p>},
    {"Max", 1, extreme<kMaximum>},
    {"Mean", 1, mean},
    {"Min", 1, extreme<kMinimum>},
    {"Mod", 10, mod},
    {"Mul", 1, aligned<of_two<kMultiply>>},
    {"Mul", 7, of_two<kMultiply>},
    {"Neg", 1, of_one<kNegative>},
    {"Not", 1, of_one<kNot>},
    {"Or", 1, aligned<of_two<kOr>>},
    {"Or", 7, of_two<kOr>},
    {"Pow", 1, aligned<power>},
    {"Pow", 7, power},
    {"Reciprocal", 1, reciprocal},
    {"Round", 11, of_one<kRound>},
    {"Sign", 9, sign},
    {"Sin", 7, of_one<kSin>},
    {"Sinh", 9, of_one<kSinh>},
    {"Sqrt", 1, of_one<kSqrt>},
    {"Sub", 1, aligned<of_two<kSubtract>>},
    {"Sub", 7, of_two<kSubtract>},
    {"Sum", 1, sum},
    {"Tan", 7, of_one<kTan>},
    {"Tanh", 1, of_one<kTanh>},
    {"Where", 9, where},
    {"Xor", 1, aligned<of_two<kXor>>},
    {"Xor", 7, of_two<kXor>},
});

}  // namespace

std::span<const Row> arithmetic_rows() { return kRows; }

}  // namespace onefold::onnx
