#include "runtime/sizes.h"

#include "example.h"

namespace onefold::runtime {
namespace {

using testing::HasSubstr;
using Op = SizeStep::Op;

std::string refusal(const std::vector<Tensor>& inputs, const Program& program = example_program()) {
  return failure_of<InvalidInput>([&] { evaluate_sizes(program, inputs); });
}

int64_t apply(Op op, int64_t a, int64_t b) {
  const Stage program{.sizes = {{Op::kConstant, 0}, {Op::kConstant, a}, {Op::kConstant, b}, {op, 1, 2}}};
  return evaluate_sizes(program, {}).back();
}

TEST(Sizes, DoArithmetic) {
  EXPECT_EQ(apply(Op::kAdd, 7, -9), -2);
  EXPECT_EQ(apply(Op::kMultiply, 7, -9), -63);
  EXPECT_EQ(apply(Op::kFloorDivide, -7, 2), -4);
  EXPECT_EQ(apply(Op::kFloorDivide, 7, 0), 0);
  EXPECT_EQ(apply(Op::kMin, 7, -9), -9);
  EXPECT_EQ(apply(Op::kMax, 7, -9), 7);
}

TEST(Sizes, RefuseOverflow) {
  EXPECT_THROW(apply(Op::kAdd, INT64_MAX, 1), InvalidInput);
  EXPECT_THROW(apply(Op::kMultiply, INT64_MAX, 2), InvalidInput);
  EXPECT_THROW(apply(Op::kFloorDivide, INT64_MIN, -1), InvalidInput);
}

TEST(Sizes, SayWhatCameAndWhatIsWanted) {
  EXPECT_EQ(refusal({floats({1}), floats({1})}),
            "input 'index' is float32[1], but the model wants int64[n]: the element type differs");
  EXPECT_EQ(refusal({Tensor(DType::kF32, {1, 1}), indices({0})}),
            "input 'x' is float32[1, 1], but the model wants float32[n]: the rank differs");
  EXPECT_EQ(refusal({floats({1, 2}), indices({0})}),
            "input 'index' is int64[1], but the model wants int64[n]: 'n' is already 2 in input 'x'");
  EXPECT_EQ(refusal({floats({1})}), "the number of inputs is 1, but the model wants 2: 'x', 'index'");
}

TEST(Sizes, RefuseAnotherFixedSize) {
  Program program = example_program();
  program.inputs[1].shape[0].size = 2;
  EXPECT_THAT(refusal({floats({1}), indices({0})}, program), HasSubstr("wants int64[4]: the size of axis 0"));
}

TEST(Sizes, ReportAFailedCheckWithTheShapes) {
  EXPECT_EQ(refusal({Tensor(DType::kF32, {1000001}), Tensor(DType::kI64, {1000001})}),
            "the inputs do not fit the model ('x' is [1000001], 'index' is [1000001]): n is over the limit");
}

}  // namespace
}  // namespace onefold::runtime
