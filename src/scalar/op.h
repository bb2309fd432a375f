// The table of scalar operations and their exact meaning. Constant folding, the reference evaluator and
// generated code all follow it.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "base/dtype.h"
#include "base/number.h"

namespace onefold::scalar {

enum class Op : uint8_t {
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,     // Integers round toward zero, and x / 0 is 0.
  kRemainder,  // Has the sign of the dividend; for integers x % 0 is 0.
  kPower,
  kMinimum,  // NaN if either is; of two equal values, such as the two zeros, the first.
  kMaximum,
  kLarger,  // The second if it is greater, else the first. As a reduction, it passes over NaN.
  kNegative,
  kAbs,
  kSqrt,
  kFloor,
  kCeil,
  kRound,  // Ties go to even.
  kExp,
  kLog,
  kLog1p,
  kErf,
  kTanh,
  kSigmoid,
  kNormalCdf,  // (1 + erf(x / sqrt(2))) / 2
  kSin,
  kCos,
  kTan,
  kAsin,
  kAcos,
  kAtan,
  kSinh,
  kCosh,
  kAsinh,
  kAcosh,
  kAtanh,
  // These mean exp, erf and tanh, which generated code may miss by 1e-4: see kernels/fast_math.h.
  kFastExp,
  kFastExpNonpositive,  // Any value at all for a positive operand.
  kFastErf,
  kFastTanh,
  kEqual,
  kNotEqual,
  kLess,
  kLessEqual,
  kAnd,  // Bitwise, on integers and on bool.
  kOr,
  kXor,
  kNot,
  kLeftShift,  // A count outside the type's width shifts everything out.
  kRightShift,
  kSelect,  // (condition, if true, if false)
};

enum class Domain : uint8_t { kAny, kNumbers, kFloats, kIntegers, kBits };

struct OpInfo {
  Op op;
  std::string_view name;
  int arity;
  Domain domain;
  int cost;  // Rough count of vector instructions.
  bool commutative = false;
};

std::span<const OpInfo> all_ops();
const OpInfo& info(Op op);
std::optional<Op> find_op(std::string_view name);

// What a fast operation stands for; any other stays as it is.
Op exact_form(Op op);

// Throws InvalidModel if the operation does not take these types.
DType result_type(Op op, std::span<const DType> operands);

// Integers wrap. Floats are computed in double precision and rounded once.
Number apply(Op op, std::span<const Number> operands);

// The result of reducing nothing, for add, multiply, minimum, maximum, larger, and, or.
Number identity(Op op, DType type);

}  // namespace onefold::scalar
