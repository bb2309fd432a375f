// Folding gives the reference evaluator's bits.
#include "ops/fold.h"

#include <array>

#include "ops/rules.h"
#include "support/graphs.h"

namespace onefold::test {
namespace {

using namespace ops;

void expect_reference_bits(const Value& root) {
  const FunctionPtr function = function_of(root);
  const Tensor wanted = evaluate(*function, {})[0];
  ASSERT_EQ(fold(root), wanted) << graph::to_string(*function);
  // At an odd address, between guard bytes.
  std::string memory(wanted.bytes().size() + 2, '#');
  fold_into(root, reinterpret_cast<std::byte*>(memory.data() + 1));
  ASSERT_TRUE(memory == "#" + std::string(wanted.bytes().view()) + "#") << graph::to_string(*function);
}

class Chains {
 public:
  explicit Chains(unsigned seed) : random_(seed) {}

  // Unaligned, as in a model file.
  Value source(DType dtype, const Ints& shape) {
    const Tensor values(dtype, shape);
    for (int64_t i = 0; i < values.size(); ++i) values.set(i, Number::from_int(dtype, draw(1, 100000)));
    const Bytes shifted = Bytes::copy_of("." + std::string(values.bytes().view()));
    return graph::constant(Tensor(dtype, shape, shifted.slice(1, values.bytes().size())));
  }

  Value chain() {
    Ints shape(draw(1, 4));
    for (int64_t& size : shape) size = draw(0, 40) == 0 ? 0 : draw(1, 6);
    Value x =
        source(std::array{DType::kU8, DType::kI16, DType::kF32, DType::kF32, DType::kI64}[draw(0, 4)], shape);
    for (int64_t steps = draw(1, 5); steps > 0; --steps) x = step(x);
    return x;
  }

 private:
  int64_t draw(int64_t low, int64_t high) { return low + static_cast<int64_t>(random_() % (high - low + 1)); }

  Value step(const Value& x) {
    const int64_t axis = draw(0, x->rank() - 1);
    Shape shape = x->shape();
    const int64_t size = shape[axis].offset();
    Shape low(x->rank());
    Shape high(x->rank());
    switch (draw(0, 7)) {
      case 0: {
        Ints perm = range(0, x->rank());
        std::swap(perm[axis], perm.back());
        return transpose(x, perm);
      }
      case 1:
        std::swap(shape[axis], shape[0]);
        return reshape(x, draw(0, 1) == 0 ? shape : Shape{sym::product(shape)});
      case 2: {
        Ints strides(x->rank(), 1);
        strides[axis] = -2;
        low[axis] = size - 1;
        shape[axis] = (size + 1) / 2;
        return strided_slice(x, low, shape, strides);
      }
      case 3:
        low[axis] = draw(0, 2);
        high[draw(0, x->rank() - 1)] = draw(0, 2);
        return prim::pad(x, literal(x->dtype(), 7), low, high);
      case 4:
        shape.insert(shape.begin(), 2);
        return broadcast_to(x, shape);
      case 5:
        return prim::concat({x, source(x->dtype(), *sym::constants(shape))}, axis);
      case 6: {
        sym::Exprs index = sym::axes(shape);
        index[axis] = sym::mod(index[axis] + 1, size);
        return prim::view(x, shape, index);
      }
      default: {
        using enum scalar::Op;
        Ints sizes(draw(0, 1) * (x->rank() - axis), 1);
        if (!sizes.empty()) sizes[0] = size;
        const Value other = source(x->dtype(), sizes);
        const scalar::Op op = std::array{kAdd, kSubtract, kMultiply, kMinimum, kMaximum}[draw(0, 4)];
        return draw(0, 1) == 0 ? apply(op, {other, x}) : divide(unary(kNegative, x), other);
      }
    }
  }

  std::mt19937 random_;
};

TEST(Fold, RandomChains) {
  Chains chains(1);
  for (int trial = 0; trial < 1500 && !HasFailure(); ++trial) expect_reference_bits(chains.chain());
}

TEST(Fold, PackingsLargerThanACacheBlock) {
  Chains chains(2);
  for (const DType dtype : {DType::kU8, DType::kF16, DType::kF32, DType::kF64}) {
    const Value zero = literal(dtype, 0);
    const Value matrix = chains.source(dtype, {131, 203});
    expect_reference_bits(transpose(matrix, {1, 0}));
    expect_reference_bits(
        transpose(reshape(prim::pad(matrix, zero, {0, 0}, {0, 37}), {131, 5, 48}), {1, 0, 2}));
    const Value filters = prim::pad(chains.source(dtype, {70, 37, 3, 3}), zero, {0, 0, 0, 0}, {26, 0, 0, 0});
    expect_reference_bits(
        reshape(transpose(reshape(filters, {2, 48, 37, 3, 3}), {0, 3, 4, 2, 1}), {2, 333, 48}));
  }
}

TEST(Fold, Float32ArithmeticOnSpecialValues) {
  const std::vector<double> specials{0.0, -0.0, 1, -3, 1e-45, 3e38, INFINITY, -INFINITY, NAN};
  const Value row = tensor({9}, specials);
  for (const scalar::OpInfo& info : scalar::all_ops()) {
    if (info.domain == scalar::Domain::kIntegers || info.domain == scalar::Domain::kBits || info.arity == 3)
      continue;
    const Value root = apply(info.op, info.arity == 1 ? Values{row} : Values{tensor({9, 1}, specials), row});
    EXPECT_TRUE(agree(fold(root), evaluate(*function_of(root), {})[0], 0)) << info.name;
  }
}

TEST(Fold, WideningHalves) {
  Chains chains(3);
  for (const DType dtype : {DType::kF16, DType::kBF16}) {
    expect_reference_bits(cast(transpose(chains.source(dtype, {31, 17}), {1, 0}), DType::kF32));
    expect_reference_bits(cast(tensor({4}, {-0.0, 6e-8, -INFINITY, NAN}, dtype), DType::kF32));
  }
}

TEST(Fold, ContiguousResultsShareStorage) {
  const Value x = weights({4, 6});
  const std::byte* start = graph::constant_value(x)->bytes().data();
  EXPECT_EQ(fold(reshape(x, {3, 8})).bytes().data(), start);
  EXPECT_EQ(fold(transpose(transpose(x, {1, 0}), {1, 0})).bytes().data(), start);
  EXPECT_EQ(fold(strided_slice(x, {1, 0}, {2, 6}, {1, 1})).bytes().data(), start + 24);
}

}  // namespace
}  // namespace onefold::test
