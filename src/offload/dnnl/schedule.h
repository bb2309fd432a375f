// A recipe at one set of sizes: its primitives, the reorders between them, and their memory.
#pragma once

#include "offload/dnnl/api.h"

#ifdef ONEFOLD_HAS_DNNL

#include <map>

#include "offload/dnnl/recipe.h"
#include "runtime/regions.h"

namespace onefold::offload::dnnl {

using Layout = dnnl_memory_desc_t;

// What the schedules of one region share.
struct Shared {
  struct Reordered {
    Layout from;
    Layout to;
    Bytes bytes;
  };

  Recipe recipe;
  std::vector<Tensor> constants;
  std::shared_ptr<dnnl_stream> stream;
  std::multimap<const std::byte*, Reordered> weights;  // By the constant's address.
  Bytes arena;
};

class Schedule {
 public:
  Schedule(Shared& shared, const runtime::RegionCall& call);
  void run(Shared& shared, const runtime::RegionCall& call) const;

 private:
  class Builder;

  struct Place {
    enum class Space : uint8_t { kInput, kOutput, kConstant, kArena };
    Space space = Space::kInput;
    size_t number = 0;             // Of the port, or of the arena's buffer.
    std::byte* address = nullptr;  // Of a constant.
  };
  struct Action {
    std::shared_ptr<dnnl_primitive> primitive;
    std::vector<dnnl_exec_arg_t> arguments;
    std::vector<std::pair<std::shared_ptr<dnnl_memory>, Place>> memories;
  };

  void execute(const Action& action, Shared& shared, const runtime::RegionCall& call) const;

  std::vector<Action> actions_;
  std::vector<size_t> offsets_;  // Of the arena's buffers.
  size_t arena_bytes_ = 0;
};

}  // namespace onefold::offload::dnnl

#endif
