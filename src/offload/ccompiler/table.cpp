#include "offload/ccompiler/ccompiler.h"
#include "offload/tables.h"

namespace onefold::offload::ccompiler {

Backend backend() {
  const Requirement c_types = each_tensor(
      "an element type that C has", [](const graph::Type& type) { return c_type(type.dtype) != nullptr; });
  pattern::Table table;
  for (const scalar::Op op : {scalar::Op::kAdd, scalar::Op::kSubtract, scalar::Op::kMultiply}) {
    table.push_back({.name = fmt::format("ccompiler.{}", scalar::info(op).name),
                     .pattern = pattern::call(ops::elementwise_op(op)),
                     .requirements = {c_types}});
  }
  return {.name = "ccompiler",
          .table = std::move(table),
          .cacheable = true,
          .generate = generate,
          .runtime = {load},
          .missing_to_generate = missing_compiler};
}

}  // namespace onefold::offload::ccompiler
