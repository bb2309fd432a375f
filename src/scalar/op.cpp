#include "scalar/op.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.h"

namespace onefold::scalar {
namespace {

using enum Op;
using enum Domain;

// What a call into the C library costs, lane by lane.
constexpr int kCall = 200;

constexpr auto kOps = std::to_array<OpInfo>({
    {kAdd, "add", 2, kNumbers, 1, true},
    {kSubtract, "subtract", 2, kNumbers, 1},
    {kMultiply, "multiply", 2, kNumbers, 1, true},
    {kDivide, "divide", 2, kNumbers, 8},
    {kRemainder, "remainder", 2, kNumbers, kCall},
    {kPower, "power", 2, kNumbers, 90},
    {kMinimum, "minimum", 2, kAny, 1},
    {kMaximum, "maximum", 2, kAny, 1},
    {kLarger, "larger", 2, kFloats, 1},
    {kNegative, "negative", 1, kNumbers, 1},
    {kAbs, "abs", 1, kNumbers, 1},
    {kSqrt, "sqrt", 1, kFloats, 10},
    {kFloor, "floor", 1, kFloats, 1},
    {kCeil, "ceil", 1, kFloats, 1},
    {kRound, "round", 1, kFloats, 1},
    {kExp, "exp", 1, kFloats, 16},
    {kLog, "log", 1, kFloats, 30},
    {kLog1p, "log1p", 1, kFloats, 40},
    {kErf, "erf", 1, kFloats, 30},
    {kTanh, "tanh", 1, kFloats, 30},
    {kSigmoid, "sigmoid", 1, kFloats, 20},
    {kNormalCdf, "normal_cdf", 1, kFloats, 22},
    {kSin, "sin", 1, kFloats, 90},
    {kCos, "cos", 1, kFloats, 90},
    {kTan, "tan", 1, kFloats, kCall},
    {kAsin, "asin", 1, kFloats, kCall},
    {kAcos, "acos", 1, kFloats, kCall},
    {kAtan, "atan", 1, kFloats, kCall},
    {kSinh, "sinh", 1, kFloats, kCall},
    {kCosh, "cosh", 1, kFloats, kCall},
    {kAsinh, "asinh", 1, kFloats, kCall},
    {kAcosh, "acosh", 1, kFloats, kCall},
    {kAtanh, "atanh", 1, kFloats, kCall},
    {kFastExp, "fast_exp", 1, kFloats, 10},
    {kFastExpNonpositive, "fast_exp_nonpositive", 1, kFloats, 9},
    {kFastErf, "fast_erf", 1, kFloats, 12},
    {kFastTanh, "fast_tanh", 1, kFloats, 15},
    {kEqual, "equal", 2, kAny, 1, true},
    {kNotEqual, "not_equal", 2, kAny, 1, true},
    {kLess, "less", 2, kNumbers, 1},
    {kLessEqual, "less_equal", 2, kNumbers, 1},
    {kAnd, "bitwise_and", 2, kBits, 1, true},
    {kOr, "bitwise_or", 2, kBits, 1, true},
    {kXor, "bitwise_xor", 2, kBits, 1, true},
    {kNot, "bitwise_not", 1, kBits, 1},
    {kLeftShift, "left_shift", 2, kIntegers, 1},
    {kRightShift, "right_shift", 2, kIntegers, 1},
    {kSelect, "where", 3, kAny, 1},
});

static_assert(std::ranges::is_sorted(kOps, {}, &OpInfo::op) &&
              kOps.size() == static_cast<size_t>(kSelect) + 1);

bool contains(Domain domain, DType type) {
  switch (domain) {
    case kNumbers:
      return type != DType::kBool;
    case kFloats:
      return is_float(type);
    case kIntegers:
      return is_integer(type);
    case kBits:
      return !is_float(type);
    default:
      return true;
  }
}

}  // namespace

std::span<const OpInfo> all_ops() { return kOps; }

const OpInfo& info(Op op) { return kOps.at(static_cast<size_t>(op)); }

std::optional<Op> find_op(std::string_view name) {
  const auto* found = std::ranges::find(kOps, name, &OpInfo::name);
  return found == kOps.end() ? std::nullopt : std::optional(found->op);
}

Op exact_form(Op op) {
  if (op == kFastExp || op == kFastExpNonpositive) return kExp;
  if (op == kFastErf) return kErf;
  return op == kFastTanh ? kTanh : op;
}

DType result_type(Op op, std::span<const DType> operands) {
  const OpInfo& row = info(op);
  if (std::cmp_not_equal(operands.size(), row.arity)) {
    throw InvalidModel("{} takes {} operands, not {}", row.name, row.arity, operands.size());
  }
  if (op == kSelect) {
    if (operands[0] != DType::kBool) throw InvalidModel("the condition is {}, not bool", name(operands[0]));
    operands = operands.subspan(1);
  }
  const DType type = operands.front();
  if (operands.back() != type) {
    throw InvalidModel("{} needs operands of one type, not {} and {}", row.name, name(type),
                       name(operands.back()));
  }
  if (is_narrow(type) ? op != kSelect : !contains(row.domain, type))
    throw InvalidModel("{} does not take {}", row.name, name(type));
  return op >= kEqual && op <= kLessEqual ? DType::kBool : type;
}

}  // namespace onefold::scalar
