// Coefficients are minimax fits, by iteratively reweighted least squares.
#include "kernels/fast_math.h"

#include "kernels/polynomial.h"

namespace onefold::kernels {
namespace {

using namespace float32;
using loop::multiply_add;
using scalar::Op;

// A float in [256, 512) is a fixed-point number, with 8 whole bits and 15 of fraction. In x * log2(e) + 127 +
// 256 the whole bits are the exponent field of exp(x): all clear for 0, and all set for infinity.
constexpr double kOfZero = 256;
constexpr double kOfOne = kOfZero + 127;
constexpr double kOfInfinity = kOfZero + 255;
constexpr int64_t kFractionBits = 0x7fff;
// One float below log2(e), which makes exp overflow at just the x where it should.
constexpr double kLog2E = 0x1.715474p0;

Expr fixed_point_power(const Expr& x) {
  return at_least(multiply_add(x, real(kLog2E), real(kOfOne)), kOfZero);
}

// The fit is off by 7.5e-5, the 15 bits by 1.1e-5, and the product with log2(e) by 1.1e-5 at most.
Expr two_to_the(const Expr& power) {
  const Expr whole = loop::apply(Op::kAnd, {loop::bitcast(power, DType::kI32), bits(~kFractionBits)});
  // The shift also brings a set bit into the sign, so the polynomial is that of -2^f, on [0, 1].
  const Expr scale = loop::bitcast(loop::apply(Op::kLeftShift, {whole, bits(8)}), DType::kF32);
  const Expr fraction = power - loop::bitcast(whole, DType::kF32);
  return scale * polynomial(fraction, {-0.99992526, -0.69583344, -0.22606722, -0.07802458});
}

// 1 - q(|x|)^8 with the sign of x. The eighth root of a tail that dies away is close to a polynomial, and the
// power rounds away from `end` on. The fits weigh the error by max(1, 0.71 |x|), which is what GELU makes of
// it.
Expr saturating(const Expr& x, double end, std::initializer_list<double> q) {
  const Expr root = polynomial(at_most(absolute(x), end), q);
  const Expr square = root * root;
  const Expr fourth = square * square;
  return with_sign_of(x, multiply_add(loop::apply(Op::kNegative, {fourth}), fourth, real(1)));
}

}  // namespace

Expr fast_exp(const Expr& x) { return two_to_the(at_most(fixed_point_power(x), kOfInfinity)); }

Expr fast_exp_nonpositive(const Expr& x) { return two_to_the(fixed_point_power(x)); }

Expr fast_erf(const Expr& x) {
  return saturating(x, 4.25, {1, -0.14107142, -0.06934932, -0.0031238978, 0.008259626, -0.0011321355});
}

Expr fast_tanh(const Expr& x) {
  return saturating(x, 7,
                    {1, -0.12482174, -0.055966306, 0.009447565, 0.013677132, -0.008182903, 0.0019996886,
                     -0.00023221926, 1.0434952e-05});
}

}  // namespace onefold::kernels
