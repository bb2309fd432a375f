#include "base/number.h"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "base/error.h"
#include "base/integer.h"
#include "base/tensor.h"

namespace onefold {
namespace {

using enum DType;

Number from_bits(DType type, uint16_t bits) {
  return Number::load(type, reinterpret_cast<const std::byte*>(&bits));
}

uint16_t bits_of(Number number) {
  uint16_t bits = 0;
  number.store(reinterpret_cast<std::byte*>(&bits));
  return bits;
}

TEST(Number, KnownHalfPatterns) {
  EXPECT_EQ(from_bits(kF16, 0x3c00).as_double(), 1);
  EXPECT_EQ(from_bits(kF16, 0x7bff).as_double(), 65504);
  EXPECT_EQ(from_bits(kF16, 0x0001).as_double(), 0x1p-24);
  EXPECT_EQ(from_bits(kBF16, 0xc040).as_double(), -3);
  EXPECT_EQ(bits_of(Number::from_double(kF16, -0.0)), 0x8000);
  EXPECT_EQ(bits_of(Number::from_double(kF16, 65520)), 0x7c00);
  EXPECT_TRUE(std::isnan(from_bits(kF16, bits_of(Number::from_double(kF16, NAN))).as_double()));
}

TEST(Number, EveryHalfReadsBackAndEveryTieGoesToEven) {
  for (const auto& [type, largest] : {std::pair(kF16, 0x7bff), std::pair(kBF16, 0x7f7f)}) {
    for (int bits = 0; bits < largest; ++bits) {
      ASSERT_EQ(bits_of(from_bits(type, bits)), bits);
      const double tie = (from_bits(type, bits).as_double() + from_bits(type, bits + 1).as_double()) / 2;
      ASSERT_EQ(bits_of(Number::from_double(type, tie)), bits + (bits % 2));
      ASSERT_EQ(bits_of(Number::from_double(type, std::nextafter(tie, 0))), bits);
    }
  }
}

TEST(Number, FloatsTruncateAndSaturateAndIntegersWrap) {
  EXPECT_EQ(Number::from_double(kI32, -1.9).as_int(), -1);
  EXPECT_EQ(Number::from_double(kI8, 300).as_int(), 127);
  EXPECT_EQ(Number::from_double(kU8, -3).as_int(), 0);
  EXPECT_EQ(Number::from_double(kI64, -INFINITY).as_int(), std::numeric_limits<int64_t>::min());
  EXPECT_EQ(Number::from_double(kI32, NAN).as_int(), 0);
  EXPECT_EQ(Number::from_int(kI32, 300).cast(kI8).as_int(), 44);
  EXPECT_EQ(Number::from_int(kI32, 256).cast(kBool).str(), "true");
  EXPECT_EQ(Number::from_int(kU64, -1).cast(kF32).as_double(), 0x1p64);
  EXPECT_EQ(Number::from_double(kF32, 0.1).str(), "0.1");
}

TEST(Tensor, ReadsUnalignedBytesAndComparesBits) {
  const Tensor tensor(kI16, {2}, Bytes::copy_of("?\x01\x02\xff\xff").slice(1, 4));
  EXPECT_EQ(tensor.at(0).as_int(), 0x0201);
  EXPECT_EQ(tensor.at(1).as_int(), -1);
  const auto real = [](double value) { return Tensor::scalar(Number::from_double(kF32, value)); };
  EXPECT_EQ(real(NAN), real(NAN));
  EXPECT_NE(real(0.0), real(-0.0));
}

TEST(Tensor, SizesThatOverflowAreRefused) {
  constexpr int64_t kHuge = int64_t{1} << 40;
  EXPECT_THROW(element_count({kHuge, kHuge}), Unsupported);
  EXPECT_EQ(element_count({kHuge, kHuge, 0}), 0);
  EXPECT_EQ(floor_div(-1, 4), -1);
  EXPECT_EQ(round_up(17, 16), 32);
}

}  // namespace
}  // namespace onefold
