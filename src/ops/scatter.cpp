#include "ops/scatter.h"

#include "base/error.h"
#include "ops/rules.h"

namespace onefold::ops::prim {
namespace {

graph::Type infer_scatter(graph::Call& call) {
  require_inputs(call, 3);
  const Value& data = call.inputs[0];
  const Value& indices = call.inputs[1];
  const Value& updates = call.inputs[2];
  const int64_t axis = axis_of(call, data);
  require_same_dtype(data, updates);
  if (!is_integer(indices->dtype()))
    throw InvalidModel("indices must be integers, not {}", name(indices->dtype()));
  require_length(indices->rank(), data->rank(), "the indices' shape");
  require_length(updates->rank(), data->rank(), "the updates' shape");
  for (int64_t i = 0; i < data->rank(); ++i) {
    const sym::Expr& size = updates->shape()[i];
    if (i != axis) call.require_equal(size, data->shape()[i], "the sizes of the updates and the data");
    if (indices->shape()[i] != 1)
      call.require_equal(indices->shape()[i], size, "the sizes of the indices and the updates");
  }
  if (call.attrs.has("op")) {
    const auto& text = call.attrs.get<std::string>("op");
    const std::optional<scalar::Op> op = scalar::find_op(text);
    if (!op || scalar::result_type(*op, std::vector(2, data->dtype())) != data->dtype())
      throw InvalidModel("'{}' cannot combine two elements into one", text);
  }
  return data->type;
}

}  // namespace

// Like a reduction, it can take its producers into its kernel, and has no element that is known alone.
const graph::Op kScatter{
    .name = "scatter",
    .kind = graph::OpKind::kReduction,
    .infer = infer_scatter,
    .signature = "data, indices, updates; axis: int = 0, op?: string",
    .summary = "data with the updates written, or combined by `op`, at the indices along an axis, in order."};

Value scatter(Value data, Value indices, Value updates, int64_t axis, std::optional<scalar::Op> op) {
  const graph::Attrs attrs{{"axis", axis}};
  return make(kScatter, {std::move(data), std::move(indices), std::move(updates)},
              op ? attrs.with("op", std::string(scalar::info(*op).name)) : attrs);
}

}  // namespace onefold::ops::prim
