#include "passes/raise/rules.h"
#include "passes/rule_examples.h"

namespace onefold::test {
namespace {

using enum scalar::Op;
using namespace ops;

constexpr double kRounding = 1e-5;

Value times(const Value& x, double factor) { return multiply(x, number(factor)); }
Value plus(const Value& x, double term) { return add(x, number(term)); }
Value power(const Value& x, double exponent) { return ops::apply(kPower, {x, number(exponent)}); }

struct Moments {
  Value centred;
  Value padded_variance;
  Value deviation;

  explicit Moments(const Value& x, const Ints& axes = {1}, const Ints& variance_axes = {1},
                   bool keepdims = true)
      : centred(subtract(x, reduce(kMean, x, axes, keepdims))),
        padded_variance(plus(reduce(kMean, power(centred, 2), variance_axes, keepdims), 1e-3)),
        deviation(unary(kSqrt, padded_variance)) {}

  Value normal() const { return divide(centred, deviation); }
};

TEST(RaiseOperators, FindsLayerNorm) {
  const Value x = input({3, 4});
  const Moments m(x);
  const Value scale = weights({4}, 1);
  const Value bias = weights({4}, 2);
  expect_examples(
      passes::layer_norm_rules(),
      {
          {add(multiply(m.normal(), scale), bias), "layer_norm", kRounding},
          {add(bias, multiply(scale, m.normal())), "layer_norm", kRounding},
          {add(divide(multiply(scale, m.centred), m.deviation), bias), "layer_norm", kRounding},
          {multiply(divide(number(1), m.deviation), m.centred), "layer_norm", kRounding},
          {multiply(m.centred, multiply(power(m.padded_variance, -0.5), scale)), "layer_norm", kRounding},
          {Moments(input({2, 3, 4}), {1, 2}, {1, 2}).normal(), "layer_norm", kRounding},
          {multiply(add(m.normal(), bias), scale), "layer_norm multiply", kRounding},
          {add(m.normal(), x), "layer_norm add", kRounding},
          {multiply(m.normal(), weights({2, 1, 4})), "layer_norm multiply", kRounding},
      });
}

TEST(RaiseOperators, LeavesWhatOnlyLooksLikeLayerNorm) {
  const Value x = input({2, 2});
  const Moments m(x);
  expect_untouched(passes::raise_operators_rules(3), {
                                                         Moments(x, {1}, {1}, false).normal(),
                                                         Moments(x, {0}, {0}).normal(),
                                                         Moments(x, {1}, {0, 1}).normal(),
                                                         divide(x, m.deviation),
                                                         graph::tuple({m.normal(), m.centred}),
                                                     });
}

Value erf_gate(const Value& x, double divisor = 1.4142135) {
  return plus(unary(kErf, divide(x, number(divisor))), 1);
}

TEST(RaiseOperators, FindsGeluInAnyAssociation) {
  const Value x = times(input({8}), 3);
  const Value cubic = times(add(x, times(power(x, 3), 0.044715)), 0.7978846);
  const Value factored = multiply(times(x, 0.7978846), plus(multiply(times(x, 0.044715), x), 1));
  std::vector<Example> examples;
  for (const Value& gate :
       {erf_gate(x), plus(unary(kTanh, cubic), 1), add(number(1), unary(kTanh, factored))}) {
    for (const Value& gelu : {times(multiply(x, gate), 0.5), multiply(times(x, 0.5), gate),
                              multiply(divide(gate, number(2)), x)}) {
      examples.push_back({gelu, "multiply gelu", kRounding});
    }
  }
  expect_examples(passes::gelu_rules(), examples);
}

TEST(RaiseOperators, LeavesWhatOnlyLooksLikeGelu) {
  const Value x = input({8});
  const Value gate = erf_gate(x);
  expect_untouched(passes::raise_operators_rules(3),
                   {
                       times(multiply(x, erf_gate(x, 1.41)), 0.5),
                       times(multiply(x, gate), 0.51),
                       times(multiply(input({8}), gate), 0.5),
                       multiply(multiply(x, gate), tensor({1, 1}, {0.5})),
                       times(multiply(x, plus(unary(kTanh, times(x, 0.7978846)), 1)), 0.5),
                       graph::tuple({times(multiply(x, gate), 0.5), gate}),
                   });
}

Value weights_of(const Value& scores) { return softmax(scores, {scores->rank() - 1}); }

Value without_nan(const Value& p) { return where(ops::apply(kNotEqual, {p, p}), number(0), p); }

TEST(RaiseOperators, FindsAttention) {
  const sym::Expr n = sym::symbol("n");
  const Value q = input({2, 2, n, 4});
  const Value k = input({2, 2, 5, 4});
  const Value v = input({2, 2, 5, 3});
  const Value keep = input({n, 5}, DType::kBool);
  const Value bias = input({2, 1, 1, 5});
  const Value products = matmul(q, k, false, true);
  const auto mix = [&](const Value& scores) { return matmul(weights_of(scores), v); };
  const Value scaled_apart = matmul(times(q, 0.7), times(transpose(k, {0, 1, 3, 2}), 0.7));
  const Value flat = matmul(input({4, n, 4}), input({4, 5, 4}), false, true);
  expect_examples(
      passes::attention_rules(),
      {
          {mix(products), "attention", kRounding},
          {mix(add(bias, divide(products, number(2)))), "attention", kRounding},
          {matmul(without_nan(weights_of(add(scaled_apart, bias))), v), "attention", kRounding},
          {mix(add(where(keep, times(products, 0.5), number(-1e4)), bias)), "attention", kRounding},
          {mix(where(keep, number(-HUGE_VAL), products)), "bitwise_not attention", kRounding},
          {mix(matmul(q, transpose(input({2, 5, 2, 4}), {0, 2, 3, 1}))), "transpose attention", kRounding},
          {mix(matmul(q, input({2, 1, 5, 4}), false, true)), "broadcast_to attention", kRounding},
          {matmul(weights_of(reshape(add(reshape(flat, {2, 2, n, 5}), bias), {4, n, 5})), input({4, 5, 3})),
           "broadcast_to reshape attention", kRounding},
      });
}

TEST(RaiseOperators, KeepsBothMeaningsOfAMaskedRow) {
  const Value mask = tensor({3, 2}, {0, -HUGE_VAL, -HUGE_VAL, 0, -HUGE_VAL, -HUGE_VAL});
  const Value p = weights_of(add(matmul(input({3, 2}), input({2, 2})), mask));
  for (const double last_row : {0.0, std::nan("")}) {
    const Value result = matmul(last_row == 0 ? without_nan(p) : p, tensor({2, 2}, {1, 2, 3, 4}));
    const FunctionPtr raised = run_pass(passes::raise_operators(), function_of(result));
    EXPECT_EQ(count(*raised, kAttention), 1);
    EXPECT_TRUE(agree(evaluate(*raised, random_inputs(*raised))[0],
                      *graph::constant_value(tensor({3, 2}, {1, 2, 3, 4, last_row, last_row})), 0));
  }
}

TEST(RaiseOperators, LeavesWhatOnlyLooksLikeAttention) {
  const Value x = input({3, 3});
  const Value products = matmul(x, x);
  const Value p = weights_of(products);
  const Value wide = input({3, 3}, DType::kF64);
  expect_untouched(passes::raise_operators_rules(3),
                   {
                       matmul(softmax(products, {0}), x),
                       matmul(p, x, true, false),
                       matmul(x, p),
                       matmul(weights_of(add(products, input({2, 3, 3}))), x),
                       matmul(weights_of(multiply(products, x)), x),
                       matmul(weights_of(matmul(wide, wide)), wide),
                       graph::tuple({matmul(p, x), p}),
                       graph::tuple({matmul(p, x), products}),
                   });
  expect_untouched(passes::raise_operators_rules(2), {matmul(p, x)});
}

}  // namespace
}  // namespace onefold::test
