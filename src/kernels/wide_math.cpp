#include "kernels/wide_math.h"

#include <array>
#include <cmath>
#include <numbers>

namespace onefold::kernels {
namespace {

using loop::Expr;
using scalar::Op;

// 1 / (2 pi) in pieces of 29 bits, whose products with a float32 are exact. Seven reach past the largest one.
constexpr std::array kTurnsPerRadian{0x145f306dp-31,  0x19391054p-60, 0x14fe13abp-89, 0x1d1f534dp-118,
                                     0x1b81b6c5p-147, 0x5664f10p-176, 0x1c820ff2p-205};

Expr like(const Expr& x, double value) { return loop::constant(x->dtype, value); }
Expr wide(const Expr& x) { return loop::convert(x, DType::kF64); }
Expr narrow(const Expr& x) { return loop::convert(x, DType::kF32); }
Expr unary(Op op, const Expr& x) { return loop::apply(op, {x}); }
Expr binary(Op op, const Expr& a, const Expr& b) { return loop::apply(op, {a, b}); }
Expr equal(const Expr& x, double value) { return binary(Op::kEqual, x, like(x, value)); }
Expr fraction(const Expr& x) { return x - unary(Op::kRound, x); }
Expr negated_if(const Expr& condition, const Expr& x) {
  return select(condition, unary(Op::kNegative, x), x);
}
Expr has_sign(const Expr& x) { return less(loop::bitcast(x, DType::kI32), loop::constant(DType::kI32, 0)); }

// The sum of coefficient(k) * x^k, for k below `terms`.
Expr series(const Expr& x, int terms, double (*coefficient)(int)) {
  Expr sum = like(x, coefficient(terms - 1));
  for (int k = terms - 2; k >= 0; --k) sum = loop::multiply_add(sum, x, like(x, coefficient(k)));
  return sum;
}

// |x| in turns, less the nearest whole number.
Expr turns_of(const Expr& x) {
  const Expr size = wide(unary(Op::kAbs, x));
  Expr turns;
  for (const double piece : kTurnsPerRadian) {
    const Expr part = fraction(size * like(size, piece));
    turns = turns ? fraction(turns + part) : part;
  }
  return turns;
}

// For at most a quarter turn either way.
Expr sine_of_turns(const Expr& turns) {
  const Expr angle = turns * like(turns, 2 * std::numbers::pi);
  return narrow(angle * series(angle * angle, 7,
                               [](int k) { return (k % 2 == 0 ? 1 : -1) / std::tgamma((2 * k) + 2); }));
}

// Of a positive, finite float64. With x = m * 2^n and m near 1, log(m) = 2 atanh((m - 1) / (m + 1)).
Expr log2_of(const Expr& x) {
  const auto bits = [](int64_t value) { return loop::constant(Number::from_int(DType::kI64, value)); };
  constexpr int64_t kRootOfHalf = 0x3fe6a09e667f3bcd;
  const Expr word = loop::bitcast(x, DType::kI64);
  const Expr n = binary(Op::kRightShift, word - bits(kRootOfHalf), bits(52));
  const Expr m = loop::bitcast(word - binary(Op::kLeftShift, n, bits(52)), DType::kF64);
  const Expr s = (m - like(m, 1)) / (m + like(m, 1));
  const Expr curve = series(s * s, 7, [](int k) { return 2 * std::numbers::log2e / ((2 * k) + 1); });
  return loop::multiply_add(s, curve, wide(loop::convert(n, DType::kI32)));
}

}  // namespace

Expr sine(const Expr& x) {
  const Expr turns = turns_of(x);
  const Expr size = unary(Op::kAbs, turns);
  const Expr result = sine_of_turns(binary(Op::kMinimum, size, like(size, 0.5) - size));
  return negated_if(binary(Op::kXor, has_sign(x), less(turns, like(turns, 0))), result);
}

Expr cosine(const Expr& x) {
  const Expr size = unary(Op::kAbs, turns_of(x));
  return sine_of_turns(like(size, 0.25) - size);
}

Expr power(const Expr& x, const Expr& y) {
  const Expr size = unary(Op::kAbs, x);
  const Expr is_finite = less(size, like(x, INFINITY));
  const Expr logarithm =
      select(equal(x, 0), wide(like(x, -INFINITY)), select(is_finite, log2_of(wide(size)), wide(size)));
  Expr exponent = logarithm * wide(y);
  exponent = binary(Op::kMaximum, binary(Op::kMinimum, exponent, like(exponent, 130)), like(exponent, -152));
  const Expr n = unary(Op::kRound, exponent);
  const Expr near_one =
      series(exponent - n, 9, [](int k) { return std::pow(std::numbers::ln2, k) / std::tgamma(k + 1); });
  const Expr magnitude = loop::scale(narrow(near_one), narrow(n));

  const auto is_whole = [](const Expr& value) { return binary(Op::kEqual, unary(Op::kRound, value), value); };
  const auto both = [](const Expr& a, const Expr& b) { return binary(Op::kAnd, a, b); };
  const Expr is_odd = both(is_whole(y), unary(Op::kNot, is_whole(y * like(y, 0.5))));
  const Expr is_complex = both(both(less(x, like(x, 0)), is_finite), unary(Op::kNot, is_whole(y)));
  const Expr is_unit = binary(Op::kOr, equal(y, 0), equal(size, 1));
  return select(is_complex, like(x, NAN),
                negated_if(both(has_sign(x), is_odd), select(is_unit, like(x, 1), magnitude)));
}

}  // namespace onefold::kernels
