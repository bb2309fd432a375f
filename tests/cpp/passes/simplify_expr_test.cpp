#include "passes/rule_examples.h"
#include "passes/simplify/rules.h"

namespace onefold::test {
namespace {

using enum scalar::Op;
using namespace ops;

Value power(const Value& x, double exponent) {
  return ops::apply(kPower, {x, literal(x->dtype(), exponent)});
}

Value positions(int64_t first) { return prim::iota(DType::kI64, {3}, sym::axes({3})[0] + first); }

Value is_nonnegative(const Value& x) { return ops::apply(kLessEqual, {literal(x->dtype(), 0), x}); }

Value pad_image(const Value& x, double fill, int64_t channels = 0) {
  return prim::pad(x, number(fill), {0, channels, 1, 0}, {0, 0, 2, 1});
}

TEST(SimplifyExpr, ShortensChainsThatMoveElements) {
  const sym::Expr n = sym::symbol("n");
  const Value x = input({n, 4, 6});
  const Value image = input({1, 2, 3, 3});
  const Value flat_heads = reshape(input({n, 2, 5, 4}), {n * 2, 5, 4});
  expect_examples(
      passes::movement_rules(),
      {
          {reshape(reshape(x, {n, 24}), {n, 4, 6}), ""},
          {reshape(reshape(x, {n, 24}), {n * 24}), "reshape"},
          {reshape(positions(5), {1, 3, 1}), "iota"},
          {transpose(x, {0, 1, 2}), ""},
          {transpose(transpose(x, {1, 2, 0}), {0, 2, 1}), "transpose"},
          {transpose(transpose(x, {1, 2, 0}), {2, 0, 1}), ""},
          {transpose(input({n, 1, 1, 3}), {0, 3, 1, 2}), "reshape"},
          {reshape(transpose(flat_heads, {0, 2, 1}), {n, 2, 4, 5}), "transpose"},
          {transpose(reshape(transpose(input({n, 2, 3, 4}), {0, 3, 1, 2}), {n, 4, 6}), {0, 2, 1}), "reshape"},
          {strided_slice(x, {0, 0, 0}, x->shape(), {1, 1, 1}), ""},
          {strided_slice(strided_slice(x, {0, 1, 5}, {n, 3, 3}, {1, 1, -2}), {0, 2, 1}, {n, 2, 2},
                         {1, -2, 1}),
           "strided_slice"},
          {prim::pad(x, number(1), {0, 0, 0}, {0, 0, 0}), ""},
          {pad_image(pad_image(image, 2), 2), "pad"},
          {prim::concat({x}, 1), ""},
          {broadcast_to(x, {1, n, 4, 6}), "reshape"},
          {broadcast_to(broadcast_to(input({1}), {3}), {2, 3}), "broadcast_to"},
          {graph::project(graph::tuple({image, relu(x)}), 1), "relu"},
          {graph::project(split(x, 2, {1, 2, 3}), 2), "strided_slice"},
          {take(x, literal(DType::kI64, -1), 1), "strided_slice reshape"},
      });
}

TEST(SimplifyExpr, KeepsMovesThatMatter) {
  const Value x = input({3, 3});
  expect_untouched(passes::simplify_expr_rules(),
                   {
                       transpose(x, {1, 0}),
                       strided_slice(x, {2, 0}, {3, 3}, {-1, 1}),
                       reshape(transpose(reshape(input({6}), {2, 3}), {1, 0}), {6}),
                       pad_image(pad_image(input({1, 2, 3, 3}), 0), 1),
                       take(x, literal(DType::kI64, 3), 0),
                       take(input({sym::symbol("n")}), literal(DType::kI64, 0), 0),
                   });
}

TEST(SimplifyExpr, DoesAlgebra) {
  const Value x = input({2, 3});
  const Value flags = input({3}, DType::kBool);
  const Value yes = tensor({2, 1}, {1}, DType::kBool);
  const Value no = literal(DType::kBool, 0);
  expect_examples(passes::algebra_rules(),
                  {
                      {multiply(tensor({3}, {1}), divide(x, number(1))), ""},
                      {multiply(input({}), tensor({1}, {1})), "broadcast_to"},
                      {add(subtract(x, number(0)), number(-0.0)), ""},
                      {add(input({2}, DType::kI32), literal(DType::kI32, 0)), ""},
                      {ops::apply(kOr, {no, ops::apply(kAnd, {flags, literal(DType::kBool, 1)})}), ""},
                      {where(yes, x, relu(x)), ""},
                      {where(no, x, input({3})), "broadcast_to"},
                      {is_nonnegative(positions(0)), "broadcast_to"},
                      {cast(x, DType::kF32), ""},
                      {cast(cast(x, DType::kF64), DType::kF32), ""},
                      {cast(cast(flags, DType::kI64), DType::kF32), "cast"},
                      {power(x, 2), "multiply"},
                      {power(x, 3), "multiply multiply", 1e-6},
                      {power(x, -1), "divide"},
                      {divide(x, number(-8)), "multiply"},
                      {add(x, broadcast_to(input({3}), {2, 3})), "add"},
                      {relu(broadcast_to(input({3}), {2, 3})), "relu broadcast_to"},
                      {add(x, tensor({1, 1}, {2})), "add"},
                  });
}

TEST(SimplifyExpr, KeepsSpecialValuesInASquareRoot) {
  const FunctionPtr before = function_of(power(input({6}), 0.5));
  const FunctionPtr after = run_pass(passes::simplify_expr(), before);
  EXPECT_EQ(count(*after, elementwise_op(kPower)), 0);
  const Value values = tensor({6}, {-HUGE_VAL, -1, -0.0, 4, HUGE_VAL, NAN});
  EXPECT_TRUE(agree(evaluate(*after, {*graph::constant_value(values)})[0],
                    *graph::constant_value(tensor({6}, {HUGE_VAL, NAN, 0, 2, HUGE_VAL, NAN})), 0));
}

TEST(SimplifyExpr, DoesNoAlgebraThatChangesValues) {
  const Value x = input({3});
  const Value half = input({3}, DType::kF16);
  const Value integers = input({3}, DType::kI32);
  expect_untouched(passes::simplify_expr_rules(),
                   {
                       add(x, number(0)),
                       multiply(x, number(0)),
                       multiply(x, tensor({3}, {1, 1, 2})),
                       subtract(x, x),
                       divide(x, number(3)),
                       divide(number(1), x),
                       divide(integers, literal(DType::kI32, 2)),
                       divide(half, literal(DType::kF16, 0x1p-20)),
                       power(half, 3),
                       is_nonnegative(positions(-1)),
                       power(integers, -1),
                       cast(cast(x, DType::kI32), DType::kBool),
                       cast(cast(x, DType::kF16), DType::kF32),
                       cast(cast(integers, DType::kBool), DType::kI32),
                       cast(cast(integers, DType::kU64), DType::kF32),
                       where(tensor({3}, {1, 0, 1}, DType::kBool), x, number(2)),
                       multiply(input({sym::symbol("m")}), broadcast_to(x, {sym::symbol("n"), 3})),
                   });
}

TEST(SimplifyExpr, LetsAnchorsTakeOverTheirNeighbours) {
  const sym::Expr n = sym::symbol("n");
  const Value rows = reshape(input({n, 2, 4}), {n * 2, 4});
  expect_examples(
      passes::anchor_rules(),
      {
          {matmul(transpose(input({4, 2}), {1, 0}), transpose(weights({3, 4}), {1, 0})), "matmul"},
          {matmul(input({2, 3}), transpose(input({3, 4}), {1, 0}), false, true), "matmul"},
          {matmul(input({2, 3, 4}), transpose(input({5, 2, 4}), {1, 2, 0})), "transpose matmul"},
          {reshape(add(matmul(rows, weights({4, 5})), weights({5})), {n, 2, 5}), "reshape matmul add"},
          {conv(pad_image(input({1, 16, 3, 3}), 0), 2), "conv2d"},
      });
}

TEST(SimplifyExpr, LeavesAnchorsWhatTheyCannotTake) {
  const Value product = matmul(reshape(input({3, 2, 4}), {6, 4}), weights({4, 5}));
  expect_untouched(passes::simplify_expr_rules(),
                   {
                       matmul(transpose(input({2, 2, 2}), {1, 0, 2}), weights({2, 2})),
                       reshape(add(product, weights({6, 5})), {3, 2, 5}),
                       reshape(product, {3, 5, 2}),
                       graph::tuple({reshape(product, {3, 2, 5}), product}),
                       conv(pad_image(input({1, 16, 3, 3}), 1), 2),
                       conv(pad_image(input({1, 16, 3, 3}), 0, 1), 2),
                       conv(pad_image(input({1, 3, 3, 3}), 0), 2),
                       avg_pool(pad_image(input({1, 16, 3, 3}), 0), {2, 2}, window(), false, false),
                   });
}

TEST(SimplifyExpr, TakesALongChainOfNamedReshapes) {
  Value x = input({6});
  for (int i = 0; i < 5000; ++i) {
    const graph::OriginScope scope({std::to_string(i)});
    x = reshape(x, i % 2 == 0 ? Shape{2, 3} : Shape{3, 2});
  }
  const FunctionPtr after = run_pass(passes::simplify_expr(), function_of(x));
  EXPECT_EQ(operators(*after), "reshape");
  EXPECT_LT(after->result->origin.size(), 100);
}

}  // namespace
}  // namespace onefold::test
