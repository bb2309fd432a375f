// Losses of classification.
#include "onnx/operators/common.h"
#include "ops/normalization.h"
#include "ops/reduction.h"
#include "ops/shape.h"

namespace onefold::onnx {
namespace {

// The logarithms are [batch, classes, places...], and the targets [batch, places...].
Value likelihood_loss(Node& node, const Value& logarithms) {
  require_rank_at_least(logarithms, 2);
  ops::require_float(logarithms);
  if (!is_integer(node.input(1)->dtype()))
    throw InvalidModel("the targets must be integers, not {}", node.input(1)->type.str());
  Value targets = as_type(node.input(1), DType::kI64);
  const Shape shape = targets->shape();
  ops::require_length(shape.size(), logarithms->rank() - 1, "the targets' shape");
  for (size_t i = 0; i < shape.size(); ++i) {
    node.checks().require_equal(shape[i], logarithms->shape()[i == 0 ? 0 : i + 1],
                                "the sizes of the targets and of the scores");
  }
  Value is_ignored;
  if (node.has("ignore_index"))
    is_ignored = equal(targets, ops::size_value(DType::kI64, node.integer("ignore_index")));
  const auto counted = [&](const Value& x) { return is_ignored ? ops::where(is_ignored, like(x, 0), x) : x; };
  targets = counted(targets);

  Exprs index = sym::axes(shape);
  index.insert(index.begin() + 1, 0);
  const Value weights =
      node.has_input(2) ? ops::take(with_shape(widen(node.input(2)), {logarithms->shape()[1]}), targets, 0)
                        : broadcast(like(logarithms, 1), shape);
  Value losses = counted(ops::prim::gather(logarithms, {targets}, {1}, std::move(index)) * weights * -1);
  const auto total = [](const Value& x) {
    return ops::reduce(ops::kSum, x, ops::range(0, x->rank()), false);
  };
  const size_t reduction = node.choice("reduction", {"mean", "sum", "none"});
  if (reduction == 2) return losses;
  return reduction == 1 ? total(losses) : total(losses) / total(counted(weights));
}

Values cross_entropy_loss(Node& node) {
  const Value& scores = node.input(0);
  require_rank_at_least(scores, 2);
  const Value logarithms = ops::log_softmax(widen(scores), {1});
  return {as_type(likelihood_loss(node, logarithms), scores->dtype()), as_type(logarithms, scores->dtype())};
}

constexpr auto kRows = std::to_array<Row>({
    {"NegativeLogLikelihoodLoss", 12, formula<likelihood_loss>},
    {"SoftmaxCrossEntropyLoss", 12, cross_entropy_loss},
});

}  // namespace

std::span<const Row> loss_rows() { return kRows; }

}  // namespace onefold::onnx
