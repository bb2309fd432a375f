#include "ops/prefix.h"

#include <cmath>

#include "base/error.h"
#include "ops/rules.h"

namespace onefold::ops::prim {
namespace {

graph::Type infer_prefix(graph::Call& call) {
  require_inputs(call, 1);
  const Value& x = call.inputs[0];
  axis_of(call, x);
  const auto& op = call.attrs.get<std::string>("op");
  if (op == kLogAddExp) {
    require_float(x);
  } else if (op != "add" && op != "multiply" && op != "minimum" && op != "maximum") {
    throw InvalidModel("op is '{}', not add, multiply, minimum, maximum or {}", op, kLogAddExp);
  } else if (!is_float(x->dtype()) && !is_integer(x->dtype())) {
    throw InvalidModel("expected numbers, not {}", name(x->dtype()));
  }
  return x->type;
}

}  // namespace

const graph::Op kPrefix{
    .name = "prefix",
    .kind = graph::OpKind::kReduction,
    .infer = infer_prefix,
    .signature = "x; op: string, axis: int, exclusive: flag = false, reverse: flag = false",
    .summary = "The running add, multiply, minimum, maximum or log_add_exp along an axis."};

Value prefix(std::string_view op, Value x, int64_t axis, bool exclusive, bool reverse) {
  return make(kPrefix, {std::move(x)},
              {{"axis", axis},
               {"exclusive", int64_t{exclusive}},
               {"op", std::string(op)},
               {"reverse", int64_t{reverse}}});
}

Number prefix_identity(const graph::Node& node, DType dtype) {
  return node.attrs.get<std::string>("op") == kLogAddExp ? Number::from_double(dtype, -HUGE_VAL)
                                                         : scalar::identity(scalar_op(node), dtype);
}

}  // namespace onefold::ops::prim
