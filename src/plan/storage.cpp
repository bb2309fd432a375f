#include "plan/storage.h"

#include <algorithm>
#include <map>

#include "graph/structure.h"
#include "ops/annotation.h"
#include "ops/host.h"
#include "plan/arena.h"

namespace onefold::plan {
namespace {

using graph::Value;

struct Buffer {
  const graph::Node* owner = nullptr;
  Lifetime life;
  bool escapes = false;
};

// Finds each buffer, and how long it lives.
class Buffers {
 public:
  explicit Buffers(const graph::Function& function) {
    for (size_t time = 0; time < function.nodes.size(); ++time) visit(function.nodes[time], time);
    escape(function.result);
  }

  std::vector<Buffer> list;
  std::unordered_map<const graph::Node*, std::string> devices;

 private:
  void visit(const Value& node, size_t time) {
    std::vector<size_t>& held = held_[node];
    if (ops::runs_on_host(*node)) {
      for (const Value& input : node->inputs) escape(input);
    } else if (node->is(graph::kTuple) || node->is(graph::kProject) ||
               (ops::is_annotation(*node) && !node->is(ops::kDeviceCopy))) {
      for (const Value& input : node->inputs) std::ranges::copy(held_[input], std::back_inserter(held));
      if (node->is(graph::kProject)) narrow(held, *node);
      for (size_t i = 0; node->is(ops::kOnDevice) && i < held.size(); ++i)
        devices[list[held[i]].owner] = node->attrs.get<std::string>("device");
    } else if (!node->is(graph::kConstant)) {
      for (const Value& input : node->inputs) {
        for (const size_t buffer : held_[input]) list[buffer].life.last = time;
      }
      add(node->type, node, time);
      if (node->is(ops::kDeviceCopy)) devices[node.get()] = node->attrs.get<std::string>("device");
    }
  }

  // A field of a kernel's result holds only its own buffer.
  static void narrow(std::vector<size_t>& held, const graph::Node& projection) {
    const std::vector<graph::Type>& fields = projection.inputs[0]->type.fields;
    if (held.size() == fields.size() && std::ranges::all_of(fields, &graph::Type::is_tensor))
      held = {held[projection.attrs.get<int64_t>("index")]};
  }

  void add(const graph::Type& type, const Value& owner, size_t time) {
    for (const graph::Type& field : type.fields) add(field, owner, time);
    if (!type.is_tensor()) return;
    held_[owner].push_back(list.size());
    list.push_back({owner.get(), {sym::product(type.shape) * byte_size(type.dtype), time, time}});
  }

  void escape(const Value& value) {
    for (const size_t buffer : held_[value]) list[buffer].escapes = true;
  }

  std::unordered_map<Value, std::vector<size_t>> held_;
};

}  // namespace

StoragePlan plan_storage(const graph::Function& function) {
  Buffers buffers(function);
  std::map<std::string, std::vector<size_t>> shared;  // By device.
  for (size_t i = 0; i < buffers.list.size(); ++i) {
    const std::string& device = buffers.devices.try_emplace(buffers.list[i].owner, "cpu").first->second;
    if (!buffers.list[i].escapes) shared[device].push_back(i);
  }
  StoragePlan plan;
  Ints storage_of(buffers.list.size());
  for (const auto& [device, members] : shared) {
    std::vector<Lifetime> lifetimes;
    for (const size_t i : members) lifetimes.push_back(buffers.list[i].life);
    const Arena arena = plan_arena(lifetimes);
    for (size_t i = 0; i < members.size(); ++i)
      storage_of[members[i]] = static_cast<int64_t>(plan.bytes.size() + arena.slot_of[i]);
    for (const sym::Exprs& tenants : arena.slots) plan.bytes.push_back(slot_bytes(tenants));
  }
  for (size_t i = 0; i < buffers.list.size(); ++i) {
    const Buffer& buffer = buffers.list[i];
    Placement& placement = plan.placements[buffer.owner];
    placement.device = buffers.devices.at(buffer.owner);
    placement.storages.push_back(buffer.escapes ? std::ssize(plan.bytes) : storage_of[i]);
    if (buffer.escapes) plan.bytes.push_back(buffer.life.bytes);
  }
  return plan;
}

}  // namespace onefold::plan
