// A group joins the group of its post-dominator together with all that lies between them, so diamonds fuse
// whole. Groups try in rounds, and whoever tries first has the first choice.
#include "fusion/rules.h"

#include <algorithm>
#include <map>

#include "fusion/cost.h"
#include "graph/structure.h"
#include "ops/convolution.h"
#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/quantization.h"
#include "ops/shape.h"

namespace onefold::fusion {
namespace {

using graph::OpKind;

// What may lie between a core and its group's result.
struct Epilogue {
  bool elementwise = false;
  bool reshapes = false;
  bool transposes = false;  // Only those that keep the last axis last, so that stores stay contiguous.
};

bool is_simple(const graph::Node& node) { return node.op->kind <= OpKind::kInjective; }

bool moves_last_axis(const graph::Node& node) {
  return node.is(ops::kTranspose) && node.rank() > 0 &&
         node.attrs.get<Ints>("perm").back() != node.rank() - 1;
}

bool widens_factor(const graph::Node& node, const graph::Node& user) {
  return node.is(ops::kCast) && node.dtype() == DType::kI32 && is_integer(node.inputs[0]->dtype()) &&
         byte_size(node.inputs[0]->dtype()) <= 2 && (user.is(ops::kMatmul) || ops::is_conv(user));
}

std::string_view step_obstacle(const graph::Node& step, size_t position, const Epilogue& allowed) {
  if (step.op->kind <= OpKind::kBroadcast) {
    if (!allowed.elementwise) return "attention takes only reshapes and transposes after it";
    return step.inputs[position]->shape() == step.shape() ? "" : "its result is broadcast to a larger shape";
  }
  if (step.is(ops::kReshape)) return allowed.reshapes ? "" : "below level 3, an anchor takes no reshape";
  if (step.is(ops::kTranspose)) {
    if (!allowed.transposes) return "its kernel cannot store through a transpose";
    return moves_last_axis(step) ? "the transpose after it moves the last axis" : "";
  }
  return "an epilogue cannot select or join elements";
}

class Merger {
 public:
  Merger(Partition& partition, const FuseOptions& options) : partition_(partition), options_(options) {}

  // A fused dequantize joins its one user, and so on up to the take or the anchor that it was copied for. The
  // cast before an integer product joins it too, so that the narrow tensor is the one that is read.
  void join_fused_operands() {
    std::vector<bool> leads_on(partition_.size());
    for (size_t place = 0; place < partition_.size(); ++place) {
      const graph::Node& node = *partition_.node(place);
      const bool is_fused = node.is(ops::kDequantize) && node.attrs.flag("fused");
      if (partition_.uses(place).size() != 1) continue;
      const size_t user = partition_.uses(place).front().user;
      if (!is_fused && !leads_on[place] && !widens_factor(node, *partition_.node(user))) continue;
      const bool is_reader = partition_.node(user)->is(ops::kTake) || kind(user) == OpKind::kAnchor;
      if (!is_reader && !is_simple(*partition_.node(user))) continue;
      const Region region = partition_.region_after(place, partition_.size());
      merge_unless(region.obstacle, place, region);
      leads_on[user] = !is_reader;
    }
  }

  void run_level_2() {
    for_each_root([&](size_t root) {
      if (core_kind(root) == OpKind::kAnchor) {
        join_as_core(root, {.elementwise = true});
      } else if (core_kind(root)) {
        partition_.group(root).boundary = core_kind(root) == OpKind::kReduction
                                              ? "below level 3, a reduction ends its group"
                                              : kOpaqueBelowLevel3;
      } else if (kind(root) <= OpKind::kBroadcast) {
        join_as_producer(root);
      }
    });
    for_each_root([&](size_t root) { join_as_producer(root); });
  }

  void run_level_3() {
    extend(OpKind::kAnchor, {.elementwise = true});
    // Backwards, so that an attention grows towards its sources.
    for (size_t place = partition_.size(); place-- > 0;) {
      if (partition_.root_of(place) == place) join_as_producer(place, OpKind::kAttention);
    }
    extend(OpKind::kAnchor, {.elementwise = true, .reshapes = true, .transposes = true});
    extend(OpKind::kAttention, {.reshapes = true, .transposes = true});
    extend(OpKind::kNormalization, {.elementwise = true, .reshapes = true});
    extend(OpKind::kReduction, {.elementwise = true, .reshapes = true});
    for_each_root([&](size_t root) { join_as_producer(root); });
  }

 private:
  static constexpr std::string_view kOpaqueBelowLevel3 =
      "below level 3, normalizations and attention stay alone";

  OpKind kind(size_t place) const { return partition_.node(place)->op->kind; }

  std::optional<OpKind> core_kind(size_t root) const {
    const std::optional<size_t> core = partition_.group(root).core;
    return core ? std::optional(kind(*core)) : std::nullopt;
  }

  template <typename Visit>
  void for_each_root(const Visit& visit) {
    for (size_t place = 0; place < partition_.size(); ++place) {
      if (partition_.root_of(place) == place) visit(place);
    }
  }

  void extend(OpKind core, const Epilogue& allowed) {
    for_each_root([&](size_t root) {
      if (core_kind(root) == core) join_as_core(root, allowed);
    });
  }

  Region region_after(size_t root) const {
    return partition_.region_after(root, static_cast<size_t>(options_.max_depth));
  }

  void merge_unless(std::string_view obstacle, size_t root, const Region& region) {
    if (!obstacle.empty()) {
      partition_.group(root).boundary = obstacle;
    } else if (const std::optional<Indexing> indexing = indexing_if_merged(partition_, region)) {
      partition_.merge(region, *indexing);
    } else {
      partition_.group(root).boundary = "the kernel would read it through too many views";
    }
  }

  void join_as_core(size_t root, const Epilogue& allowed) {
    const Region region = region_after(root);
    merge_unless(region.obstacle.empty() ? epilogue_obstacle(region, allowed) : region.obstacle, root,
                 region);
  }

  // With `only`, joins no group but one that has such a core.
  void join_as_producer(size_t root, std::optional<OpKind> only = std::nullopt) {
    const graph::Node& node = *partition_.node(root);
    if (core_kind(root) || !is_simple(node) || node.inputs.empty()) return;
    // A projection goes only where its tuple goes: no group has a tuple for a parameter.
    if (node.is(graph::kProject) && partition_.group(root).size == 1) return;
    const Region region = region_after(root);
    if (only && (!region.obstacle.empty() || core_kind(region.roots.back()) != only)) return;
    merge_unless(region.obstacle.empty() ? producer_obstacle(region) : region.obstacle, root, region);
  }

  std::string_view epilogue_obstacle(const Region& region, const Epilogue& allowed) const {
    if (const std::optional<size_t> other = partition_.group(region.roots.back()).core) {
      if (kind(*other) == OpKind::kAnchor && std::ranges::binary_search(region.nodes, *other))
        return "an anchor takes no producers";
      return "a group has only one anchor, reduction, normalization or attention";
    }
    // The last view on the way to each node. Operands that came through different views would need different
    // elements of the core at once.
    std::map<size_t, size_t> frames{{region.nodes.front(), region.nodes.front()}};
    for (auto place = region.nodes.begin(); place + 1 != region.nodes.end(); ++place) {
      for (const Use& use : partition_.uses(*place)) {
        const std::string_view obstacle = step_obstacle(*partition_.node(use.user), use.position, allowed);
        if (!obstacle.empty()) return obstacle;
        const size_t frame = kind(use.user) == OpKind::kInjective ? use.user : frames.at(*place);
        if (frames.try_emplace(use.user, frame).first->second != frame)
          return "its result is read in two different orders";
      }
    }
    return {};
  }

  std::string_view producer_obstacle(const Region& region) const {
    if (const std::optional<size_t> core = partition_.group(region.roots.back()).core) {
      if (kind(*core) == OpKind::kAnchor && std::ranges::binary_search(region.nodes, *core))
        return "an anchor takes no producers";
      if (options_.level < 3 && kind(*core) > OpKind::kAnchor) return kOpaqueBelowLevel3;
      if (options_.level < 3 && kind(region.nodes.front()) == OpKind::kInjective)
        return "below level 3, an injective operator joins no anchor or reduction";
      const auto scatters = [&](size_t place) { return moves_last_axis(*partition_.node(place)); };
      if (kind(*core) == OpKind::kNormalization && std::ranges::any_of(region.nodes, scatters))
        return "a normalization would read it across the rows in each of its passes";
    }
    if (options_.level >= 3 && repeats_expensive_work(partition_, region))
      return "a broadcast would compute it many times over";
    return {};
  }

  Partition& partition_;
  const FuseOptions& options_;
};

std::string_view first_reason(const graph::Node& node, int level) {
  if (level < 2) return "below level 2, each operator is a group of its own";
  return node.inputs.empty() ? "its user reads it from memory" : "an opaque operator stays alone";
}

}  // namespace

void merge_groups(Partition& partition, const FuseOptions& options) {
  for (size_t place = 0; place < partition.size(); ++place)
    partition.group(place).boundary = first_reason(*partition.node(place), options.level);
  Merger(partition, options).join_fused_operands();
  if (options.level == 2) Merger(partition, options).run_level_2();
  if (options.level >= 3) Merger(partition, options).run_level_3();
}

}  // namespace onefold::fusion
