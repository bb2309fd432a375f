#include "offload/devices.h"

#include <algorithm>

#include "base/error.h"
#include "graph/structure.h"
#include "ops/annotation.h"
#include "passes/regions.h"

namespace onefold::offload {
namespace {

using graph::FunctionPtr;
using graph::Value;
using graph::Values;
using passes::Claims;

constexpr const char* kCpu = "cpu";

bool places(const Value& node) {
  return node->is(ops::kOnDevice) || node->is(ops::kDeviceCopy) || node->is(ops::kInStorage);
}

// The node that computes the value; for a field, the one that gives the tuple.
Value producer_of(Value value) {
  while (value->is(graph::kProject) || ops::is_annotation(*value)) value = value->inputs[0];
  return value;
}

// The function without its placements, and the devices that they gave to its nodes.
Claims read_placements(const FunctionPtr& function) {
  Claims claims;
  claims.function = graph::transform(function, [&](const Value&, const Value& node) {
    if (!places(node)) return node;
    const Value producer = producer_of(node);
    if (node->is(ops::kOnDevice) && passes::can_be_claimed(producer)) {
      const auto& device = node->attrs.get<std::string>("device");
      if (const std::string& first = claims.owners.try_emplace(producer, device).first->second;
          first != device)
        throw InvalidModel("{} is placed on both '{}' and '{}'", describe(*producer), first, device);
    }
    return node->inputs[0];
  });
  return claims;
}

class Placer {
 public:
  Placer(const FunctionPtr& function, const std::string& fallback) : placed_(read_placements(function)) {
    for (const Value& node : placed_.function->nodes) {
      if (passes::can_be_claimed(node)) placed_.owners.try_emplace(node, fallback);
    }
  }

  FunctionPtr run() {
    const FunctionPtr function =
        graph::transform(placed_.function, [&](const Value& old, const Value& current) {
          const std::string device = device_of(old);
          if (old->is(graph::kProject) || ops::is_annotation(*old))
            return old->is(graph::kProject) ? marked(current, device) : current;
          Values inputs = current->inputs;
          for (size_t i = 0; i < inputs.size(); ++i)
            inputs[i] = moved(inputs[i], device_of(old->inputs[i]), device);
          return marked(graph::with_inputs(current, std::move(inputs)), device);
        });
    const Value result = moved(function->result, device_of(placed_.function->result), kCpu);
    return graph::make_function(function->params, result, function->attrs, function->checks);
  }

 private:
  std::string device_of(const Value& value) const {
    const auto found = placed_.owners.find(producer_of(value));
    return found == placed_.owners.end() ? kCpu : found->second;
  }

  static Value marked(const Value& value, const std::string& device) {
    return device == kCpu || !value->type.is_tensor() ? value : ops::on_device(value, device);
  }

  Value moved(const Value& value, const std::string& from, const std::string& to) {
    if (from == to || value->is(graph::kConstant)) return value;
    Value& copy = copies_[{value, to}];
    if (copy != nullptr) return copy;
    const graph::OriginScope none({});
    if (value->type.is_tensor()) return copy = ops::device_copy(value, from, to);
    Values fields;
    for (int64_t i = 0; i < std::ssize(value->type.fields); ++i)
      fields.push_back(moved(marked(graph::project(value, i), from), from, to));
    return copy = graph::tuple(std::move(fields));
  }

  Claims placed_;
  std::map<std::pair<Value, std::string>, Value> copies_;
};

bool leaves_cpu(const Value& node) {
  return node->is(ops::kOnDevice) && node->attrs.get<std::string>("device") != kCpu;
}

}  // namespace

passes::Pass rewrite_annotated_ops(const std::string& fallback) {
  const auto rewrite = [](const FunctionPtr& function, const passes::Context& context) {
    const auto& device = context.setting<std::string>("RewriteAnnotatedOps.fallback");
    const bool all_on_cpu = device == kCpu && std::ranges::none_of(function->nodes, leaves_cpu);
    return all_on_cpu ? function : Placer(function, device).run();
  };
  passes::Pass pass = passes::function_pass("RewriteAnnotatedOps", 0, rewrite);
  pass.config = {
      {"RewriteAnnotatedOps.fallback", fallback, "The device of the nodes that have no annotation"}};
  return pass;
}

graph::Module outline_devices(const graph::Module& module) {
  const auto claim = [](const FunctionPtr& function) {
    if (std::ranges::none_of(function->nodes, leaves_cpu)) return Claims{function};
    Claims claims = read_placements(function);
    std::erase_if(claims.owners, [](const auto& entry) { return entry.second == kCpu; });
    return claims;
  };
  return passes::outline_regions(module, claim, {.bind_constants = true});
}

}  // namespace onefold::offload
