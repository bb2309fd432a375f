#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <vector>

#include "base/error.h"
#include "scalar/op.h"

namespace onefold::scalar {
namespace {

using enum Op;
using enum DType;

constexpr int64_t kLowest = std::numeric_limits<int64_t>::min();

int64_t on_integers(Op op, DType type, int64_t a, int64_t b) {
  return scalar::apply(op, std::vector{Number::from_int(type, a), Number::from_int(type, b)}).as_int();
}

double on_floats(Op op, DType type, double a, double b = 0) {
  std::vector operands{Number::from_double(type, a), Number::from_double(type, b)};
  operands.resize(info(op).arity);
  return scalar::apply(op, operands).as_double();
}

TEST(Scalar, IntegersWrap) {
  EXPECT_EQ(on_integers(kMultiply, kU8, 200, 3), 88);
  EXPECT_EQ(on_integers(kAdd, kI8, 127, 1), -128);
  EXPECT_EQ(on_integers(kSubtract, kU16, 0, 1), 65535);
  EXPECT_EQ(on_integers(kPower, kI32, 2, 31), -(int64_t{1} << 31));
  EXPECT_EQ(on_integers(kPower, kI64, 3, 39), 4052555153018976267);
}

TEST(Scalar, IntegerDivisionTruncatesAndNeverTraps) {
  EXPECT_EQ(on_integers(kDivide, kI64, -7, 2), -3);
  EXPECT_EQ(on_integers(kRemainder, kI64, -7, 2), -1);
  EXPECT_EQ(on_integers(kDivide, kI32, 5, 0), 0);
  EXPECT_EQ(on_integers(kRemainder, kI32, 5, 0), 0);
  EXPECT_EQ(on_integers(kDivide, kI64, kLowest, -1), kLowest);
  EXPECT_EQ(on_integers(kRemainder, kI64, kLowest, -1), 0);
  EXPECT_EQ(on_integers(kPower, kI32, 2, -1), 0);
  EXPECT_EQ(on_integers(kPower, kI32, -1, -3), -1);
}

TEST(Scalar, UnsignedValuesAboveTheSignedRange) {
  EXPECT_EQ(on_integers(kLess, kU64, -1, 1), 0);
  EXPECT_EQ(on_integers(kMaximum, kU64, -1, 1), -1);
  EXPECT_EQ(on_integers(kDivide, kU64, -1, 2), std::numeric_limits<int64_t>::max());
}

TEST(Scalar, LongShiftsShiftEverythingOut) {
  EXPECT_EQ(on_integers(kLeftShift, kU8, 3, 7), 128);
  EXPECT_EQ(on_integers(kLeftShift, kU8, 3, 8), 0);
  EXPECT_EQ(on_integers(kRightShift, kI32, -8, 40), -1);
  EXPECT_EQ(on_integers(kRightShift, kU64, -1, 64), 0);
}

TEST(Scalar, NanAndSignedZeros) {
  for (const Op op : {kMinimum, kMaximum}) {
    EXPECT_TRUE(std::isnan(on_floats(op, kF32, NAN, 1)));
    EXPECT_TRUE(std::isnan(on_floats(op, kF32, 1, NAN)));
    EXPECT_TRUE(std::signbit(on_floats(op, kF32, -0.0, 0.0)));
  }
  EXPECT_EQ(on_floats(kEqual, kF32, NAN, NAN), 0);
  EXPECT_EQ(on_floats(kNotEqual, kF32, NAN, NAN), 1);
  EXPECT_EQ(on_floats(kLessEqual, kF32, NAN, NAN), 0);
}

TEST(Scalar, FloatsRoundOnceToTheirType) {
  EXPECT_EQ(on_floats(kAdd, kF16, 2048, 1), 2048);
  EXPECT_EQ(on_floats(kAdd, kBF16, 256, 3), 260);
  EXPECT_EQ(on_floats(kDivide, kF32, 1, 3), 1.0F / 3);
  EXPECT_EQ(on_floats(kRound, kF32, 2.5), 2);
  EXPECT_EQ(on_floats(kRemainder, kF32, -5.5, 3), -2.5);
}

TEST(Scalar, IdentitiesChangeNothing) {
  for (const Op op : {kAdd, kMultiply, kMinimum, kMaximum, kAnd, kOr}) {
    for (const DType type : {kI8, kI64, kU8, kU64}) {
      for (const int64_t value : {int64_t{0}, int64_t{-1}, int64_t{-128}, kLowest}) {
        EXPECT_EQ(on_integers(op, type, identity(op, type).as_int(), value),
                  Number::from_int(type, value).as_int());
      }
    }
  }
  EXPECT_EQ(identity(kMaximum, kF16).as_double(), -INFINITY);
  EXPECT_THROW(identity(kSubtract, kF32), InvalidModel);
}

TEST(Scalar, Types) {
  EXPECT_EQ(result_type(kLess, std::vector{kI32, kI32}), kBool);
  EXPECT_EQ(result_type(kSelect, std::vector{kBool, kF16, kF16}), kF16);
  EXPECT_THROW(result_type(kAdd, std::vector{kF32, kF64}), InvalidModel);
  EXPECT_THROW(result_type(kAdd, std::vector{kF32}), InvalidModel);
  EXPECT_THROW(result_type(kExp, std::vector{kI32}), InvalidModel);
  EXPECT_THROW(result_type(kSelect, std::vector{kF32, kF32, kF32}), InvalidModel);
  for (const OpInfo& row : all_ops()) EXPECT_EQ(find_op(row.name), row.op);
}

}  // namespace
}  // namespace onefold::scalar
