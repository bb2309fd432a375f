#include "ops/algorithms.h"

#include "base/error.h"
#include "graph/signature.h"
#include "graph/sizes.h"
#include "ops/rules.h"

namespace onefold::ops {
namespace {

using graph::Call;
using graph::Type;

Type infer_unique(Call& call) {
  require_inputs(call, 1);
  const Value& x = call.inputs[0];
  return Type::tuple({Type::tensor(DType::kI64, {graph::unknown_size()}),
                      Type::tensor(DType::kI64, {x->shape()[axis_of(call, x)]})});
}

Type infer_suppression(Call& call) {
  graph::require_input_count(*call.op, call.inputs.size());
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    const Value& input = call.tensor(i);
    const DType dtype = i == 2 ? DType::kI64 : DType::kF32;
    const int64_t rank = i < 2 ? 3 : 0;
    if (input->dtype() != dtype || input->rank() != rank)
      throw InvalidModel("input {} is {}, not {} of rank {}", i, input->type.str(), name(dtype), rank);
  }
  const Shape& boxes = call.inputs[0]->shape();
  const Shape& scores = call.inputs[1]->shape();
  call.require_equal(boxes[0], scores[0], "the batch sizes of the boxes and the scores");
  call.require_equal(boxes[1], scores[2], "the counts of boxes and of scores");
  call.require_equal(boxes[2], 4, "the coordinates of a box and 4");
  return Type::tensor(DType::kI64, {graph::unknown_size(), 3});
}

const Value& float_matrices(const Call& call) {
  require_inputs(call, 1);
  const Value& x = call.inputs[0];
  require_float(x);
  if (x->rank() < 2) throw InvalidModel("expected a rank of at least 2, not {}", x->type.str());
  return x;
}

Type infer_determinant(Call& call) {
  const Value& x = float_matrices(call);
  call.require_equal(x->shape()[x->rank() - 2], x->shape().back(), "the counts of rows and of columns");
  return Type::tensor(x->dtype(), {x->shape().begin(), x->shape().end() - 2});
}

Type infer_fourier(Call& call) {
  const Value& x = float_matrices(call);
  call.require_equal(x->shape().back(), 2, "the parts of a complex number and 2");
  return x->type;
}

}  // namespace

const graph::Op kUnique{
    .name = "unique",
    .infer = infer_unique,
    .signature = "x; axis: int, sorted: flag = true, result?: type, binds?: sizes",
    .summary = "Where each distinct slice along an axis first occurs, and which of those each slice is."};
const graph::Op kNonMaxSuppression{
    .name = "non_max_suppression",
    .infer = infer_suppression,
    .signature = "boxes, scores, most, overlap, score?; centered: flag = false, result?: type, binds?: sizes",
    .summary = "The sample, class and number of each box that no better one overlaps, as int64[kept, 3]."};
const graph::Op kDeterminant{.name = "determinant",
                             .infer = infer_determinant,
                             .signature = "x",
                             .summary = "The determinant of each matrix in the last two axes."};
const graph::Op kFourier{.name = "fourier",
                         .infer = infer_fourier,
                         .signature = "x; inverse: flag = false",
                         .summary = "The discrete Fourier transform of complex signals [..., length, 2]."};

Value unique(Value x, int64_t axis, bool sorted) {
  return make(kUnique, {std::move(x)}, {{"axis", axis}, {"sorted", int64_t{sorted}}});
}

Value non_max_suppression(Value boxes, Value scores, Value most, Value overlap, Value score, bool centered) {
  Values inputs{std::move(boxes), std::move(scores), std::move(most), std::move(overlap)};
  if (score) inputs.push_back(std::move(score));
  return make(kNonMaxSuppression, std::move(inputs), {{"centered", int64_t{centered}}});
}

Value determinant(Value x) { return make(kDeterminant, {std::move(x)}); }

Value fourier(Value x, bool inverse) {
  return make(kFourier, {std::move(x)}, {{"inverse", int64_t{inverse}}});
}

}  // namespace onefold::ops
