// The scalar operations. Both the operators of those names and the primitive map come here.
#include <array>
#include <numbers>

#include "graph/structure.h"
#include "onnx/export/rule.h"

namespace onefold::onnx::writing {
namespace {

using enum DType;

Names write_negative(Step& s) {
  return s.dtype == kU64 ? Names{s.out.node("Sub", {s.out.scalar(kU64, 0), s.in[0]})} : s.plain("Neg");
}

// Our integers give 0 where the divisor is 0, and a runtime may fail there. This makes such divisors 1, and
// gives 1 at their places and 0 elsewhere; or nothing, if there can be none.
std::optional<Name> replace_zero_divisors(Step& s) {
  const std::optional<Number> known = graph::single_value(s.node.inputs[1]);
  if (is_float(s.dtype) || (known && known->as_int() != 0)) return std::nullopt;
  Name is_zero = s.out.cast(s.out.node("Equal", {s.in[1], s.out.scalar(s.dtype, 0)}), kBool, s.dtype);
  s.in[1] = s.out.node("Add", {s.in[1], is_zero});
  return is_zero;
}

Names write_divide(Step& s) {
  if (const std::optional<Name> is_zero = replace_zero_divisors(s))
    s.in[0] = s.out.node("Mul", {s.in[0], s.out.node("Sub", {s.out.scalar(s.dtype, 1), *is_zero})});
  return s.plain("Div");
}

// Mod with fmod=1 may take integers through floats.
Names write_remainder(Step& s) {
  if (is_float(s.dtype)) return s.plain("Mod", {{"fmod", int64_t{1}}});
  replace_zero_divisors(s);
  return {s.out.node("Sub", {s.in[0], s.out.node("Mul", {s.out.node("Div", s.in), s.in[1]})})};
}

// With u = 1 + x rounded, log(u) * x / (u - 1) makes up for the rounding.
Names write_log1p(Step& s) {
  Writer& out = s.out;
  const Name& x = s.in[0];
  const Name one = out.scalar(s.dtype, 1);
  const Name u = out.node("Add", {x, one});
  const Name kept = out.node("Sub", {u, one});
  const Name ratio = out.node("Where", {out.node("Equal", {kept, x}), one, out.node("Div", {x, kept})});
  return {
      out.node("Where", {out.node("Equal", {u, one}), x, out.node("Mul", {out.node("Log", {u}), ratio})})};
}

Names write_normal_cdf(Step& s) {
  Writer& out = s.out;
  const Name curve =
      out.node("Erf", {out.node("Mul", {s.in[0], out.scalar(s.dtype, std::numbers::sqrt2 / 2)})});
  return {out.node("Mul", {out.node("Add", {curve, out.scalar(s.dtype, 1)}), out.scalar(s.dtype, 0.5)})};
}

Names write_bitwise(Step& s, std::string_view op) {
  return s.plain(s.dtype == kBool ? std::string(op) : "Bitwise" + std::string(op));
}

// BitShift takes only unsigned types, and only counts within their width.
Names write_shift(Step& s, bool left) {
  Writer& out = s.out;
  const Name zero = out.scalar(kI64, 0);
  const Name count = out.cast(s.in[1], s.dtype, kI64);
  const Name fits = out.node("And", {out.node("GreaterOrEqual", {count, zero}),
                                     out.node("Less", {count, out.scalar(kI64, 8 * byte_size(s.dtype))})});
  Name x = out.cast(s.in[0], s.dtype, kI64);
  // A negative number shifts right as its complement does.
  const bool keeps_sign = !left && is_signed_integer(s.dtype);
  const Name sign =
      keeps_sign ? out.node("Where", {out.node("Less", {x, zero}), out.scalar(kI64, -1), zero}) : "";
  if (keeps_sign) x = out.node("BitwiseXor", {x, sign});
  const Name shifted = out.node(
      "BitShift", {out.cast(x, kI64, kU64), out.cast(out.node("Where", {fits, count, zero}), kI64, kU64)},
      {{"direction", left ? "LEFT" : "RIGHT"}});
  x = out.node("Where", {fits, out.cast(shifted, kU64, kI64), zero});
  if (keeps_sign) x = out.node("BitwiseXor", {x, sign});
  return {out.cast(x, kI64, s.dtype)};
}

// For an operator that ONNX has for int64 but not for uint64, and that does not care for the sign.
Names as_signed(Step& s, std::string_view op) {
  if (s.dtype != kU64) return s.plain(op);
  for (size_t i = s.in.size() - 2; i < s.in.size(); ++i) s.in[i] = s.out.cast(s.in[i], kU64, kI64);
  return {s.out.cast(s.plain(op)[0], kI64, kU64)};
}

// The name of an ONNX operator, as a template's argument.
template <size_t kLength>
struct OpName {
  constexpr OpName(const char (&text)[kLength]) : letters(std::to_array(text)) {}  // NOLINT: takes a literal
  std::array<char, kLength> letters;
};

template <OpName kName>
Names same(Step& s) {
  return s.plain(kName.letters.data());
}

constexpr auto kRules = std::to_array<Rule>({
    {"add", same<"Add">, true},
    {"subtract", same<"Sub">, true},
    {"multiply", same<"Mul">, true},
    {"divide", write_divide, true},
    {"remainder", write_remainder, true},
    {"power", [](Step& s) { return as_signed(s, "Pow"); }, true},
    {"minimum", same<"Min">, true},
    {"maximum", same<"Max">, true},
    {"larger",
     [](Step& s) {
       s.in = {s.out.node("Less", s.in), s.in[1], s.in[0]};
       return as_signed(s, "Where");
     },
     true},
    {"negative", write_negative, true},
    {"abs", same<"Abs">, true},
    {"sqrt", same<"Sqrt">, true},
    {"floor", same<"Floor">, true},
    {"ceil", same<"Ceil">, true},
    {"round", same<"Round">, true},
    {"exp", same<"Exp">, true},
    {"log", same<"Log">, true},
    {"log1p", write_log1p, true},
    {"erf", same<"Erf">, true},
    {"tanh", same<"Tanh">, true},
    {"sigmoid", same<"Sigmoid">, true},
    {"normal_cdf", write_normal_cdf, true},
    {"fast_exp", same<"Exp">, true},
    {"fast_exp_nonpositive", same<"Exp">, true},
    {"fast_erf", same<"Erf">, true},
    {"fast_tanh", same<"Tanh">, true},
    {"sin", same<"Sin">, true},
    {"cos", same<"Cos">, true},
    {"tan", same<"Tan">, true},
    {"asin", same<"Asin">, true},
    {"acos", same<"Acos">, true},
    {"atan", same<"Atan">, true},
    {"sinh", same<"Sinh">, true},
    {"cosh", same<"Cosh">, true},
    {"asinh", same<"Asinh">, true},
    {"acosh", same<"Acosh">, true},
    {"atanh", same<"Atanh">, true},
    {"equal", same<"Equal">, true},
    {"not_equal", [](Step& s) { return Names{s.out.node("Not", s.plain("Equal"))}; }, true},
    {"less", same<"Less">, true},
    {"less_equal", same<"LessOrEqual">, true},
    {"bitwise_and", [](Step& s) { return write_bitwise(s, "And"); }},
    {"bitwise_or", [](Step& s) { return write_bitwise(s, "Or"); }},
    {"bitwise_xor", [](Step& s) { return write_bitwise(s, "Xor"); }},
    {"bitwise_not", [](Step& s) { return write_bitwise(s, "Not"); }},
    {"left_shift", [](Step& s) { return write_shift(s, true); }},
    {"right_shift", [](Step& s) { return write_shift(s, false); }},
    {"where", [](Step& s) { return as_signed(s, "Where"); }, true},
});

}  // namespace

std::span<const Rule> scalar_rules() { return kRules; }

}  // namespace onefold::onnx::writing
