#include "driver/assemble.h"

#include <algorithm>
#include <unordered_map>

#include "base/cache_line.h"
#include "base/integer.h"
#include "driver/size_table.h"
#include "fusion/fuse_ops.h"
#include "graph/structure.h"
#include "ops/primitives.h"
#include "plan/arena.h"

namespace onefold::driver {
namespace {

using graph::Value;
using runtime::BufferRef;
using runtime::SizeId;
using Space = BufferRef::Space;
using Op = runtime::SizeStep::Op;

// The same packing of the very same constants.
bool same_weight(const Value& a, const Value& b) {
  if (a == b) return true;
  if (a->op != b->op || a->type != b->type) return false;
  if (a->is(graph::kConstant) && a->rank() > 0) return false;
  return a->attrs.entries() == b->attrs.entries() && std::ranges::equal(a->inputs, b->inputs, same_weight);
}

const graph::Node* source_of(const Value& weight) {
  const graph::Node* node = weight.get();
  while (!node->inputs.empty()) node = node->inputs[0].get();
  return node->rank() == 0 ? nullptr : node;
}

// Of the nodes in a group, those that look up indices.
std::string index_error(const Value& group) {
  const graph::Function* callee = group ? fusion::group_of(group) : nullptr;
  std::string text;
  for (const Value& node : callee != nullptr ? callee->nodes : graph::Values()) {
    if (node->op->kind != graph::OpKind::kInjective || node->inputs.size() < 2 ||
        !is_integer(node->inputs[1]->dtype()))
      continue;
    const graph::Values inner = graph::post_order({graph::expand_fully(node, node->inputs)}, node->inputs);
    if (std::ranges::none_of(inner, [](const Value& part) { return part->is(ops::prim::kGather); })) continue;
    text += fmt::format("{} {} (into {})", text.empty() ? " in" : " or", graph::describe(*node),
                        node->inputs[0]->type.str());
  }
  return "an index is out of range" + text;
}

std::string launch_name(size_t number, const Value& group) {
  const graph::Function* callee = group ? fusion::group_of(group) : nullptr;
  if (callee == nullptr) return fmt::format("copy_{}", number);
  const auto importance = [](const Value& node) {
    const graph::OpKind kind = node->op->kind;
    return kind >= graph::OpKind::kReduction && kind <= graph::OpKind::kAttention;
  };
  const auto core = std::ranges::find_if(callee->nodes, importance);
  return fmt::format("{}_{}", (core == callee->nodes.end() ? callee->result : *core)->op->name, number);
}

class Assembler {
 public:
  explicit Assembler(const kernels::Lowered& lowered) : lowered_(lowered), sizes_(result_.program) {}

  Assembly run(const graph::Module& module) {
    add_ports(module);
    place_intermediates();
    runtime::Program& program = result_.program;
    program.scratch_bytes = sizes_.add(0);
    for (const kernels::Launch& launch : lowered_.launches) add_launch(launch);
    return std::move(result_);
  }

 private:
  runtime::Port port(std::string name, const graph::Type& type) {
    runtime::Port result{std::move(name), type.dtype, {}};
    for (const sym::Expr& size : type.shape) result.shape.push_back({sizes_.add(size), size.str()});
    return result;
  }

  void add_ports(const graph::Module& module) {
    runtime::Program& program = result_.program;
    const graph::Function& main = *module.main();
    for (const Value& input : main.params) {
      places_[input.get()] = {Space::kInput, program.inputs.size()};
      program.inputs.push_back(port(input->attrs.get<std::string>("name"), input->type));
    }
    // An output's storage may be that of a value of another shape, so its type comes from the function.
    const graph::Type& type = main.result->type;
    for (size_t i = 0; i < lowered_.outputs.size(); ++i) {
      places_[lowered_.outputs[i].get()] = {Space::kOutput, i};
      std::string name =
          i < module.output_names.size() ? module.output_names[i] : fmt::format("output_{}", i);
      program.outputs.push_back(port(std::move(name), type.is_tensor() ? type : type.fields[i]));
    }
    for (const graph::Check& check : main.checks)
      program.checks.push_back({sizes_.add(check.nonnegative), check.message});
  }

  void place_intermediates() {
    std::vector<plan::Lifetime> lifetimes;
    std::unordered_map<const graph::Node*, size_t> numbers;
    for (size_t time = 0; time < lowered_.launches.size(); ++time) {
      const kernels::Launch& launch = lowered_.launches[time];
      for (const Value& buffer : launch.kernel.buffers) {
        if (const auto found = numbers.find(buffer.get()); found != numbers.end())
          lifetimes[found->second].last = time;
      }
      if (places_.contains(launch.result.get())) continue;
      numbers[launch.result.get()] = lifetimes.size();
      lifetimes.push_back({bytes_of(launch.result), time, time});
    }
    const plan::Arena arena = plan::plan_arena(lifetimes);
    std::vector<SizeId> starts{sizes_.add(0)};
    for (const sym::Exprs& tenants : arena.slots) {
      sym::Expr largest = tenants.front();
      for (const sym::Expr& bytes : tenants) largest = sym::max(largest, bytes);
      starts.push_back(sizes_.combine(Op::kAdd, starts.back(), sizes_.add(largest)));
      result_.workspace_bytes = result_.workspace_bytes + largest;
    }
    result_.program.workspace_bytes = starts.back();
    for (const auto& [node, number] : numbers)
      places_[node] = {Space::kWorkspace, starts[arena.slot_of[number]]};
  }

  // Weights lie in the order of their first use, so that a kernel's prefetches run on into the next one's.
  BufferRef place_of(const Value& buffer) {
    if (const auto found = places_.find(buffer.get()); found != places_.end()) return found->second;
    std::vector<Weight>& siblings = weights_by_source_[source_of(buffer)];
    for (const Weight& weight : siblings) {
      if (same_weight(weight.value, buffer)) return {Space::kWeights, weight.offset};
    }
    uint64_t& end = result_.program.weight_bytes;
    siblings.push_back({buffer, end});
    result_.weights.push_back(siblings.back());
    end = checked_add(static_cast<int64_t>(end), round_up(bytes_of(buffer).offset(), kCacheLine));
    return {Space::kWeights, siblings.back().offset};
  }

  void add_launch(const kernels::Launch& launch) {
    runtime::Program& program = result_.program;
    const loop::Function& function = launch.kernel.function;
    runtime::Launch step{.name = launch_name(program.launches.size(), launch.group),
                         .tasks = sizes_.add(function.task_count()),
                         .flops = sizes_.add(launch.kernel.flops),
                         .index_error = index_error(launch.group)};
    sym::Expr bytes;
    for (const Value& buffer : launch.kernel.buffers) {
      step.buffers.push_back(place_of(buffer));
      bytes = bytes + bytes_of(buffer);
    }
    step.bytes = sizes_.add(bytes);
    for (const sym::Expr& symbol : function.symbols) step.sizes.push_back(sizes_.add(symbol));
    program.scratch_bytes =
        sizes_.combine(Op::kMax, program.scratch_bytes, sizes_.add(function.scratch_bytes));
    program.launches.push_back(std::move(step));
  }

  const kernels::Lowered& lowered_;
  Assembly result_;
  SizeTable sizes_;
  std::unordered_map<const graph::Node*, BufferRef> places_;
  std::unordered_map<const graph::Node*, std::vector<Weight>> weights_by_source_;
};

}  // namespace

sym::Expr bytes_of(const Value& tensor) { return sym::product(tensor->shape()) * byte_size(tensor->dtype()); }

Assembly assemble(const graph::Module& module, const kernels::Lowered& lowered) {
  return Assembler(lowered).run(module);
}

}  // namespace onefold::driver
