// Coefficients are minimax fits on the stated ranges, lowest power first, each rounded to float32 before the
// next was fitted.
#include "kernels/math.h"

#include <cmath>
#include <numbers>

#include "kernels/fast_math.h"
#include "kernels/polynomial.h"
#include "kernels/wide_math.h"

namespace onefold::kernels {
namespace {

using namespace float32;
using loop::multiply_add;
using scalar::Op;

// ln 2 in two parts. The first has few bits, so its product with an exponent is exact.
constexpr double kLn2High = 0.693359375;
constexpr double kLn2Low = std::numbers::ln2 - kLn2High;

Expr equal(const Expr& x, double value) { return loop::apply(Op::kEqual, {x, real(value)}); }

// The whole number nearest to x * factor: floats near 1.5 * 2^23 lie 1 apart.
Expr nearest_whole(const Expr& x, double factor) {
  return multiply_add(x, real(factor), real(0x1.8p23)) - real(0x1.8p23);
}

// For |x| <= 104.
Expr exp_in_range(const Expr& x) {
  const Expr n = nearest_whole(x, std::numbers::log2e);
  const Expr r = multiply_add(n, real(-kLn2Low), multiply_add(n, real(-kLn2High), x));  // |r| <= ln(2) / 2
  return loop::scale(polynomial(r, {1, 1, 0.49999994, 0.16666521, 0.041668262, 0.008368672, 0.0013820963}),
                     n);
}

// 0 far below the subnormal numbers, without computing one on the way.
Expr exp(const Expr& x) {
  const Expr vanishes = less(x, real(-104));
  return select(vanishes, real(0), exp_in_range(select(vanishes, real(0), at_most(x, 89))));
}

// A whole number n plus this is a float whose low bits are the exponent field of 2^n. So 2^n costs one shift,
// and is 0 for n = -127 and infinite for n = 128.
constexpr double kExponentBias = 0x1.8p23 + 127;

Expr power_of_two(const Expr& biased) {
  return loop::bitcast(loop::apply(Op::kLeftShift, {loop::bitcast(biased, DType::kI32), bits(23)}),
                       DType::kF32);
}

// For x from -127, where it gives 0, to 127.
Expr two_to_the(const Expr& x) {
  const Expr biased = x + real(kExponentBias);
  const Expr rest = x - (biased - real(kExponentBias));
  return polynomial(rest, {1, 0.693147, 0.24022247, 0.055507112, 0.009671294, 0.0013269405}) *
         power_of_two(biased);
}

// exp(sign * x) as the product of two factors, for |x| < 89.
std::pair<Expr, Expr> exp_factors(const Expr& x, double sign) {
  const Expr biased = multiply_add(x, real(sign * std::numbers::log2e), real(kExponentBias));
  const Expr n = biased - real(kExponentBias);
  const Expr r = multiply_add(n, real(-sign * kLn2Low), multiply_add(n, real(-sign * kLn2High), x));
  return {polynomial(r, {1, sign * 0.9999997, 0.4999915, sign * 0.16667649, 0.041897833, sign * 0.008289562}),
          power_of_two(biased)};
}

Expr sigmoid(const Expr& x) {
  const auto [fraction, power] = exp_factors(at_most(at_least(x, -88.7), 80), -1);
  return real(1) / multiply_add(fraction, power, real(1));
}

// The logarithm of the tail is fitted on [0, 6], and falls on from there.
Expr normal_cdf(const Expr& x) {
  const Expr power =
      at_least(polynomial(absolute(x), {-1, -1.151106, -0.4591986, -0.0525328, 0.0071258615, -0.0001910513,
                                        -0.0001615212, 3.3777596e-05, -2.3376558e-06}),
               -127);
  const Expr tail = two_to_the(power);
  return select(less(x, real(0)), tail, real(1) - tail);
}

Expr erf(const Expr& x) {
  const Expr size = at_most(absolute(x), 4);  // erf(4) rounds to 1.
  const Expr near_zero = multiply_add(size,
                                      polynomial(size * size, {0.12837915, -0.37612507, 0.112819605,
                                                               -0.026772043, 0.005001376, -0.000603366}),
                                      size);
  // log2(1 - erf) on [0.875, 4].
  const Expr power =
      polynomial(size, {-0.0024654192, -1.616975, -0.9375966, -0.13229957, 0.02276291, -0.0018430561});

  return with_sign_of(x, select(less(size, real(0.875)), near_zero, real(1) - two_to_the(power)));
}

Expr tanh(const Expr& x) {
  const Expr size = at_most(absolute(x), 10);  // tanh(10) rounds to 1.
  const Expr square = size * size;
  const Expr near_zero = multiply_add(
      size * square, polynomial(square, {-0.3333328, 0.13331406, -0.053736515, 0.020628167, -0.005692296}),
      size);
  const auto [fraction, power] = exp_factors(size + size, 1);
  const Expr far = real(1) - real(2) / multiply_add(fraction, power, real(1));
  return with_sign_of(x, select(less(size, real(0.625)), near_zero, far));
}

Expr log(const Expr& x) {
  const Expr subnormal = less(x, real(0x1p-126));
  const Expr word = loop::bitcast(select(subnormal, x * real(0x1p23), x), DType::kI32);
  // x = (1 + f) * 2^n, with 1 + f in [sqrt(1/2), sqrt(2)).
  constexpr int64_t kRootOfHalf = 0x3f3504f3;
  const Expr exponent = loop::apply(Op::kRightShift, {word - bits(kRootOfHalf), bits(23)});
  const Expr f =
      loop::bitcast(word - loop::apply(Op::kLeftShift, {exponent, bits(23)}), DType::kF32) - real(1);
  const Expr n = loop::convert(exponent, DType::kF32) - select(subnormal, real(23), real(0));
  const Expr curve = polynomial(f, {-0.49999988, 0.33333325, -0.2500161, 0.20002013, -0.1660843, 0.14180596,
                                    -0.132475, 0.12914729, -0.0762317});
  const Expr finite = multiply_add(n, real(kLn2High), multiply_add(f * f, curve, n * real(kLn2Low)) + f);
  const Expr not_positive = select(equal(x, 0), real(-INFINITY), real(NAN));
  return select(less(real(0), x), select(equal(x, INFINITY), x, finite), not_positive);
}

// The second term makes up for what 1 + x lost in rounding.
Expr log1p(const Expr& x) {
  const Expr sum = at_most(x, 0x1p25) + real(1);
  const Expr lost = (at_most(x, 0x1p25) - (sum - real(1))) / at_least(sum, 0x1p-24);
  return select(equal(sum, 1), x, log(x + real(1)) + lost);
}

// For the functions that the C library lacks.
Expr by_definition(Op op, const Expr& x) {
  const auto number = [&](double value) { return loop::constant(x->dtype, value); };
  if (op == Op::kSigmoid) return number(1) / (number(1) + loop::apply(Op::kExp, {x * number(-1)}));
  return (number(1) + loop::apply(Op::kErf, {x * number(std::numbers::sqrt2 / 2)})) * number(0.5);
}

}  // namespace

Expr apply_math(Op op, loop::Exprs operands) {
  Expr (*spell_out)(const Expr&) = nullptr;
  if (op == Op::kExp) spell_out = exp;
  if (op == Op::kErf) spell_out = erf;
  if (op == Op::kTanh) spell_out = tanh;
  if (op == Op::kSigmoid) spell_out = sigmoid;
  if (op == Op::kNormalCdf) spell_out = normal_cdf;
  if (op == Op::kLog) spell_out = log;
  if (op == Op::kLog1p) spell_out = log1p;
  if (op == Op::kSin) spell_out = sine;
  if (op == Op::kCos) spell_out = cosine;
  if (op == Op::kFastExp) spell_out = fast_exp;
  if (op == Op::kFastExpNonpositive) spell_out = fast_exp_nonpositive;
  if (op == Op::kFastErf) spell_out = fast_erf;
  if (op == Op::kFastTanh) spell_out = fast_tanh;
  const DType dtype = operands[0]->dtype;
  if (op == Op::kPower && is_float(dtype) && dtype != DType::kF64) {
    return loop::convert(
        power(loop::convert(operands[0], DType::kF32), loop::convert(operands[1], DType::kF32)), dtype);
  }
  if (dtype == DType::kF64 && (op == Op::kSigmoid || op == Op::kNormalCdf))
    return by_definition(op, operands[0]);
  if (spell_out == nullptr || dtype == DType::kF64) return loop::apply(op, std::move(operands));
  return loop::convert(spell_out(loop::convert(operands[0], DType::kF32)), dtype);
}

Expr exp_of_nonpositive(const Expr& x) {
  const auto [fraction, power] = exp_factors(at_least(x, -80), 1);
  return select(less(x, real(-80)), real(0), fraction * power);
}

}  // namespace onefold::kernels
