#include "ops/annotation.h"

#include "base/error.h"

namespace onefold::ops {
namespace {

graph::Value annotated(const graph::Call& call, std::string_view key) {
  static_cast<void>(call.attrs.get<std::string>(key));
  return call.tensor(0);
}

graph::Value expand_on_device(graph::Call& call) { return annotated(call, "device"); }
graph::Value expand_region(graph::Call& call) { return annotated(call, "backend"); }

graph::Value expand_in_storage(graph::Call& call) {
  if (call.inputs.size() != 1) throw InvalidModel("expected 1 input, not {}", call.inputs.size());
  return call.inputs[0];  // It may be a tuple.
}

}  // namespace

const graph::Op kStopFusion{
    .name = "stop_fusion",
    .kind = graph::OpKind::kOpaque,
    .expand = [](graph::Call& call) { return call.tensor(0); },
    .signature = "x",
    .summary = "x itself. What computes x and what uses the result never share a kernel."};

graph::Value stop_fusion(graph::Value x) { return graph::make(kStopFusion, {std::move(x)}); }

const graph::Op kOnDevice{.name = "on_device",
                          .expand = expand_on_device,
                          .signature = "x; device: string",
                          .summary = "x itself, which is to lie on this device."};
const graph::Op kDeviceCopy{.name = "device_copy",
                            .expand = expand_on_device,
                            .signature = "x; source: string, device: string",
                            .summary = "x, which lies on `source`, copied to `device`."};
const graph::Op kRegionBegin{.name = "region_begin",
                             .expand = expand_region,
                             .signature = "x; backend: string",
                             .summary = "x itself, as an input of a back end's region."};
const graph::Op kRegionEnd{.name = "region_end",
                           .expand = expand_region,
                           .signature = "x; backend: string",
                           .summary = "x itself, as a result of a back end's region."};

graph::Value on_device(graph::Value x, std::string device) {
  return graph::make(kOnDevice, {std::move(x)}, {{"device", std::move(device)}});
}

graph::Value device_copy(graph::Value x, std::string source, std::string device) {
  return graph::make(kDeviceCopy, {std::move(x)},
                     {{"device", std::move(device)}, {"source", std::move(source)}});
}

graph::Value region_begin(graph::Value x, std::string backend) {
  return graph::make(kRegionBegin, {std::move(x)}, {{"backend", std::move(backend)}});
}

graph::Value region_end(graph::Value x, std::string backend) {
  return graph::make(kRegionEnd, {std::move(x)}, {{"backend", std::move(backend)}});
}

const graph::Op kInStorage{.name = "in_storage",
                           .expand = expand_in_storage,
                           .signature = "x; storage: ints, device: string",
                           .summary = "x itself. Each of its tensors lies in the storage with this number."};

graph::Value in_storage(graph::Value x, Ints storage, std::string device) {
  return graph::make(kInStorage, {std::move(x)},
                     {{"storage", std::move(storage)}, {"device", std::move(device)}});
}

bool is_annotation(const graph::Node& node) {
  return node.is(kInStorage) || node.is(kStopFusion) || node.is(kOnDevice) || node.is(kDeviceCopy) ||
         node.is(kRegionBegin) || node.is(kRegionEnd);
}

}  // namespace onefold::ops
