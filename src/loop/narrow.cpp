#include "loop/narrow.h"

#include <cmath>

#include "base/narrow.h"

namespace onefold::loop {
namespace {

using enum scalar::Op;

Expr with(scalar::Op op, const Expr& a, const Expr& b) { return loop::apply(op, {a, b}); }

Expr with(scalar::Op op, const Expr& a, int64_t b) {
  return with(op, a, constant(Number::from_int(a->dtype, b)));
}

Expr widen_integer(const Expr& x) {
  const int spare = 8 - bit_count(x->dtype);
  return with(kRightShift, with(kLeftShift, bitcast(x, holder_of(x->dtype)), spare), spare);
}

Expr narrow_integer(Expr x, DType dtype) {
  const DType holder = holder_of(dtype);
  const bool saturates = is_float(x->dtype);
  x = convert(x, holder);
  if (saturates) {
    x = with(kMaximum, x, Number::from_double(dtype, -INFINITY).as_int());
    x = with(kMinimum, x, Number::from_double(dtype, INFINITY).as_int());
  }
  return bitcast(with(kAnd, x, (1 << bit_count(dtype)) - 1), dtype);
}

Expr widen_float(const Expr& x) {
  const NarrowFloat& format = narrow_float(x->dtype);
  const auto real = [](double value) { return constant(DType::kF32, value); };
  const Expr word = convert(bitcast(x, DType::kU8), DType::kI32);
  const Expr rest = format.sign == 0 ? word : with(kAnd, word, format.sign - 1);
  const Expr normal =
      with(kAdd, with(kLeftShift, rest, 23 - format.fraction_bits), (127 - format.bias) << 23);
  const Expr subnormal =
      format.sign == 0 ? real(format.value_of(0)) : convert(rest, DType::kF32) * real(format.value_of(1));
  Expr size = select(with(kLess, rest, 1 << format.fraction_bits), subnormal, bitcast(normal, DType::kF32));
  if (format.nan && format.nan != format.sign)
    size = select(with(kLessEqual, rest, format.largest), size, real(NAN));
  if (format.infinity) size = select(with(kEqual, rest, *format.infinity), real(INFINITY), size);
  const Expr value =
      select(with(kEqual, with(kAnd, word, format.sign), 0), size, loop::apply(kNegative, {size}));
  return format.nan == format.sign ? select(with(kEqual, word, format.sign), real(NAN), value) : value;
}

// From float32 or float64.
Expr narrow_float_bits(const Expr& x, const NarrowFloat& format) {
  const bool is_single = x->dtype == DType::kF32;
  const DType words = is_single ? DType::kI32 : DType::kI64;
  const int fraction_bits = is_single ? 23 : 52;
  const int dropped = fraction_bits - format.fraction_bits;
  const auto real = [&](double value) { return constant(x->dtype, value); };
  const auto word = [&](int value) { return constant(words, value); };

  const Expr size = with(kMinimum, loop::apply(kAbs, {x}), real(format.value_of(format.largest)));
  const int64_t extra_bias = (is_single ? 127 : 1023) - format.bias;
  const Expr rebiased = with(kSubtract, bitcast(size, words), extra_bias << fraction_bits);
  const Expr is_nan = with(kNotEqual, x, x);
  if (format.sign == 0) {
    const Expr above = with(kRightShift, with(kAdd, rebiased, (int64_t{1} << dropped) - 1), dropped);
    return select(is_nan, word(format.nan.value_or(0)),
                  select(less(real(format.value_of(0)), size), above, word(0)));
  }
  const Expr odd = with(kAnd, with(kRightShift, rebiased, dropped), 1);
  const Expr normal =
      with(kRightShift, with(kAdd, rebiased + odd, (int64_t{1} << (dropped - 1)) - 1), dropped);
  const Expr subnormal = convert(loop::apply(kRound, {size * real(1 / format.value_of(1))}), words);
  const Expr rest = select(less(size, real(format.value_of(1 << format.fraction_bits))), subnormal, normal);
  const Expr sign = select(with(kLess, bitcast(x, words), 0), word(format.sign), word(0));
  Expr bits = with(kOr, rest, sign);
  if (format.nan == format.sign) bits = select(with(kEqual, rest, 0), rest, bits);
  return select(is_nan, format.nan ? with(kOr, sign, *format.nan) : word(format.largest), bits);
}

}  // namespace

Expr convert_narrow(const Expr& x, DType dtype) {
  if (is_narrow_integer(x->dtype)) return convert(widen_integer(x), dtype);
  if (is_narrow_float(x->dtype)) return convert(widen_float(x), dtype);
  if (is_narrow_integer(dtype)) return narrow_integer(x, dtype);
  const bool fits_single = x->dtype == DType::kF32 || byte_size(x->dtype) <= 2;
  const Expr bits =
      narrow_float_bits(convert(x, fits_single ? DType::kF32 : DType::kF64), narrow_float(dtype));
  return bitcast(convert(bits, DType::kU8), dtype);
}

}  // namespace onefold::loop
