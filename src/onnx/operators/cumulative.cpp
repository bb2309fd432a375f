// Running sums and products.
#include "onnx/operators/common.h"
#include "onnx/run_time_axes.h"
#include "ops/prefix.h"

namespace onefold::onnx {
namespace {

Values accumulate(Node& node, std::string_view op) {
  const Value& x = node.input(0);
  require_rank_at_least(x, 1);
  const auto along = [&](int64_t axis) {
    return ops::prim::prefix(op, x, axis, node.flag("exclusive"), node.flag("reverse"));
  };
  return {with_any_axis(node, 1, x->rank(), along)};
}

Values cum_sum(Node& node) { return accumulate(node, "add"); }

Values cum_prod(Node& node) { return accumulate(node, "multiply"); }

Values log_cum_sum_exp(Node& node) {
  const Value& x = node.input(0);
  return {ops::prim::prefix(ops::prim::kLogAddExp, x, normal_axis(node.integer("axis", 0), x->rank()))};
}

constexpr auto kRows = std::to_array<Row>({
    {"CumProd", 26, cum_prod},
    {"CumSum", 11, cum_sum},
    {"LogCumSumExp", 29, log_cum_sum_exp},
});

}  // namespace

std::span<const Row> cumulative_rows() { return kRows; }

}  // namespace onefold::onnx
