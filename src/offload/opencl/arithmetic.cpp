#include "offload/opencl/arithmetic.h"

#include "base/error.h"

namespace onefold::offload::opencl {
namespace {

using scalar::Op;
using enum scalar::Op;

// Each form has the operands as {0} and {1}. Those of integers also have the type as {2}, an unsigned type in
// which arithmetic wraps as {3}, and the type's width as {4}.
const char* comparison(Op op) {
  if (op == kEqual) return "{0} == {1}";
  if (op == kNotEqual) return "{0} != {1}";
  if (op == kLess) return "{0} < {1}";
  return op == kLessEqual ? "{0} <= {1}" : nullptr;
}

std::string float_form(Op op) {
  switch (op) {
    case kAdd:
      return "{0} + {1}";
    case kSubtract:
      return "{0} - {1}";
    case kMultiply:
      return "{0} * {1}";
    case kDivide:
      return "{0} / {1}";
    case kRemainder:
      return "fmod({0}, {1})";
    case kPower:
      return "pow({0}, {1})";
    case kMinimum:
      return "{1} != {1} || {1} < {0} ? {1} : {0}";
    case kMaximum:
      return "{1} != {1} || {1} > {0} ? {1} : {0}";
    case kLarger:
      return "{1} > {0} ? {1} : {0}";
    case kNegative:
      return "-{0}";
    case kAbs:
      return "fabs({0})";
    case kRound:
      return "rint({0})";
    default:
      return std::string(scalar::info(scalar::exact_form(op)).name) + "({0})";
  }
}

std::string integer_form(Op op, DType dtype) {
  const bool is_signed = is_signed_integer(dtype);
  switch (op) {
    case kAdd:
      return "({3}){0} + ({3}){1}";
    case kSubtract:
      return "({3}){0} - ({3}){1}";
    case kMultiply:
      return "({3}){0} * ({3}){1}";
    case kDivide:
      return is_signed ? "{1} == 0 ? 0 : {1} == -1 ? ({2})(0 - ({3}){0}) : {0} / {1}"
                       : "{1} == 0 ? 0 : {0} / {1}";
    case kRemainder:
      return is_signed ? "{1} == 0 || {1} == -1 ? 0 : {0} % {1}" : "{1} == 0 ? 0 : {0} % {1}";
    case kPower:
      return is_signed ? "{1} < 0 && {0} != 1 && {0} != -1 ? 0 : whole_power({0}, {1})"
                       : "whole_power({0}, {1})";
    case kMinimum:
      return "{1} < {0} ? {1} : {0}";
    case kMaximum:
      return "{1} > {0} ? {1} : {0}";
    case kNegative:
      return "0 - ({3}){0}";
    case kAbs:
      return "{0} < 0 ? 0 - ({3}){0} : ({3}){0}";
    case kAnd:
      return "{0} & {1}";
    case kOr:
      return "{0} | {1}";
    case kXor:
      return "{0} ^ {1}";
    case kNot:
      return dtype == DType::kBool ? "!{0}" : "~{0}";
    case kLeftShift:
      return "(ulong){1} < {4} ? ({3}){0} << {1} : 0";
    case kRightShift:
      return "(ulong){1} < {4} ? {0} >> {1} : {0} < 0 ? ({2})-1 : 0";
    default:
      throw InternalError("{} has no meaning on integers", scalar::info(op).name);
  }
}

}  // namespace

std::string c_type(DType dtype) {
  if (dtype == DType::kF32) return "float";
  if (dtype == DType::kF64) return "double";
  const int bytes = byte_size(dtype);
  const char* const wide = bytes == 4 ? "int" : "long";
  const char* const narrow = bytes == 1 ? "char" : "short";
  return fmt::format("{}{}", is_signed_integer(dtype) ? "" : "u", bytes > 2 ? wide : narrow);
}

std::string literal(const Number& number) {
  uint64_t bits = 0;
  number.store(reinterpret_cast<std::byte*>(&bits));
  if (number.type() == DType::kF32) return fmt::format("as_float({:#x}u)", bits);
  if (number.type() == DType::kF64) return fmt::format("as_double({:#x}ul)", bits);
  return fmt::format("(({}){:#x}ul)", c_type(number.type()), bits);
}

std::string applied(Op op, DType dtype, const std::vector<std::string>& operands) {
  if (op == kSelect) return fmt::format("{} ? {} : {}", operands[0], operands[1], operands[2]);
  const char* const compares = comparison(op);
  const std::string form = compares != nullptr ? compares
                           : is_float(dtype)   ? float_form(op)
                                               : integer_form(op, dtype);
  return fmt::format(fmt::runtime(form), operands.front(), operands.back(), c_type(dtype),
                     byte_size(dtype) == 8 ? "ulong" : "uint", 8 * byte_size(dtype));
}

std::string converted(const std::string& x, DType from, DType to) {
  if (is_narrow_float(from) || is_narrow(to))
    throw Unsupported("OpenCL kernels cannot convert {} to {}", name(from), name(to));
  if (is_narrow(from)) {
    const int sign = from == DType::kI2 || from == DType::kI4 ? 1 << (bit_count(from) - 1) : 0;
    return converted(fmt::format("((({0} & {1}) ^ {2}) - {2})", x, (1 << bit_count(from)) - 1, sign),
                     DType::kI32, to);
  }
  if (is_half(from)) return fmt::format("from_{}({})", name(from), x);
  if (is_half(to)) return fmt::format("to_{}({})", name(to), x);
  if (to == DType::kBool) return x + " != 0";
  if (is_float(from) && is_integer(to))
    return fmt::format("{0} != {0} ? 0 : convert_{1}_sat({0})", x, c_type(to));
  return fmt::format("({}){}", c_type(to), x);
}

}  // namespace onefold::offload::opencl
