// The meaning of each scalar operation, written to be obvious.
#include <cmath>
#include <numbers>

#include "base/error.h"
#include "scalar/op.h"

namespace onefold::scalar {
namespace {

using enum Op;

double apply_real(Op op, double a, double b) {
  switch (exact_form(op)) {
    case kAdd:
      return a + b;
    case kSubtract:
      return a - b;
    case kMultiply:
      return a * b;
    case kDivide:
      return a / b;
    case kRemainder:
      return std::fmod(a, b);
    case kPower:
      return std::pow(a, b);
    case kMinimum:
      return b < a || std::isnan(b) ? b : a;
    case kMaximum:
      return b > a || std::isnan(b) ? b : a;
    case kLarger:
      return b > a ? b : a;
    case kNegative:
      return -a;
    case kAbs:
      return std::abs(a);
    case kSqrt:
      return std::sqrt(a);
    case kFloor:
      return std::floor(a);
    case kCeil:
      return std::ceil(a);
    case kRound:
      return std::nearbyint(a);
    case kExp:
      return std::exp(a);
    case kLog:
      return std::log(a);
    case kLog1p:
      return std::log1p(a);
    case kErf:
      return std::erf(a);
    case kTanh:
      return std::tanh(a);
    case kSigmoid:
      return 1 / (1 + std::exp(-a));
    case kNormalCdf:
      return (1 + std::erf(a * (std::numbers::sqrt2 / 2))) / 2;
    case kSin:
      return std::sin(a);
    case kCos:
      return std::cos(a);
    case kTan:
      return std::tan(a);
    case kAsin:
      return std::asin(a);
    case kAcos:
      return std::acos(a);
    case kAtan:
      return std::atan(a);
    case kSinh:
      return std::sinh(a);
    case kCosh:
      return std::cosh(a);
    case kAsinh:
      return std::asinh(a);
    case kAcosh:
      return std::acosh(a);
    case kAtanh:
      return std::atanh(a);
    default:
      throw InternalError("{} has no meaning on floats", info(op).name);
  }
}

bool is_less(const Number& a, const Number& b) {
  if (is_float(a.type())) return a.as_double() < b.as_double();
  if (is_signed_integer(a.type())) return a.as_int() < b.as_int();
  return static_cast<uint64_t>(a.as_int()) < static_cast<uint64_t>(b.as_int());
}

bool is_equal(const Number& a, const Number& b) {
  return is_float(a.type()) ? a.as_double() == b.as_double() : a.as_int() == b.as_int();
}

uint64_t integer_power(uint64_t base, uint64_t exponent, bool is_signed) {
  // Only 1 and -1 have integer reciprocals; the others truncate to 0.
  if (is_signed && static_cast<int64_t>(exponent) < 0 && base != 1 && base != ~uint64_t{0}) return 0;
  uint64_t result = 1;
  for (; exponent != 0; exponent >>= 1, base *= base) {
    if ((exponent & 1) != 0) result *= base;
  }
  return result;
}

uint64_t divide(const Number& x, const Number& y) {
  if (y.as_int() == 0) return 0;
  if (!is_signed_integer(x.type()))
    return static_cast<uint64_t>(x.as_int()) / static_cast<uint64_t>(y.as_int());
  return y.as_int() == -1 ? -static_cast<uint64_t>(x.as_int()) : x.as_int() / y.as_int();
}

// Works on 64 unsigned bits, where wrapping is defined.
uint64_t apply_integer(Op op, const Number& x, const Number& y) {
  const auto a = static_cast<uint64_t>(x.as_int());
  const auto b = static_cast<uint64_t>(y.as_int());
  const bool is_signed = is_signed_integer(x.type());
  const bool shifts_out = b >= uint64_t{8} * byte_size(x.type());
  switch (op) {
    case kAdd:
      return a + b;
    case kSubtract:
      return a - b;
    case kMultiply:
      return a * b;
    case kDivide:
      return divide(x, y);
    case kRemainder:
      return b == 0 ? 0 : a - (divide(x, y) * b);
    case kPower:
      return integer_power(a, b, is_signed);
    case kMinimum:
      return is_less(y, x) ? b : a;
    case kMaximum:
      return is_less(x, y) ? b : a;
    case kNegative:
      return -a;
    case kAbs:
      return is_signed && x.as_int() < 0 ? -a : a;
    case kAnd:
      return a & b;
    case kOr:
      return a | b;
    case kXor:
      return a ^ b;
    case kNot:
      return x.type() == DType::kBool ? a ^ 1 : ~a;
    case kLeftShift:
      return shifts_out ? 0 : a << b;
    case kRightShift:
      if (is_signed) return x.as_int() >> (shifts_out ? 63 : b);
      return shifts_out ? 0 : a >> b;
    default:
      throw InternalError("{} has no meaning on integers", info(op).name);
  }
}

Number truth(bool value) { return Number::from_int(DType::kBool, static_cast<int64_t>(value)); }

}  // namespace

Number apply(Op op, std::span<const Number> operands) {
  const Number& a = operands.front();
  const Number& b = operands.back();
  switch (op) {
    case kSelect:
      return a.as_int() != 0 ? operands[1] : operands[2];
    case kEqual:
      return truth(is_equal(a, b));
    case kNotEqual:
      return truth(!is_equal(a, b));
    case kLess:
      return truth(is_less(a, b));
    case kLessEqual:
      return truth(is_less(a, b) || is_equal(a, b));
    default:
      if (is_float(a.type()))
        return Number::from_double(a.type(), apply_real(op, a.as_double(), b.as_double()));
      return Number::from_int(a.type(), static_cast<int64_t>(apply_integer(op, a, b)));
  }
}

Number identity(Op op, DType type) {
  switch (op) {
    case kAdd:
    case kOr:
      return Number::from_int(type, 0);
    case kMultiply:
      return Number::from_int(type, 1);
    case kAnd:
      return Number::from_int(type, -1);
    case kMinimum:
      return Number::from_double(type, INFINITY);
    case kMaximum:
    case kLarger:
      return Number::from_double(type, type == DType::kBool ? 0 : -INFINITY);
    default:
      throw InvalidModel("cannot reduce with {}", info(op).name);
  }
}

}  // namespace onefold::scalar
