#include "ops/annotation.h"

namespace onefold::ops {

const graph::Op kStopFusion{
    .name = "stop_fusion",
    .kind = graph::OpKind::kOpaque,
    .expand = [](graph::Call& call) { return call.tensor(0); },
    .signature = "x",
    .summary = "x itself. What computes x and what uses the result never share a kernel."};

graph::Value stop_fusion(graph::Value x) { return graph::make(kStopFusion, {std::move(x)}); }

}  // namespace onefold::ops
