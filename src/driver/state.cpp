#include "driver/state.h"

#include <algorithm>

#include "base/error.h"
#include "base/spelling.h"
#include "driver/size_table.h"
#include "graph/ports.h"
#include "kernels/append.h"
#include "plan/steps.h"

namespace onefold::driver {
namespace {

using kernels::StatePair;
using runtime::BufferRef;
using Space = BufferRef::Space;

size_t position_of(const std::vector<graph::Port>& ports, const std::string& name, std::string_view kind) {
  const auto found = std::ranges::find(ports, name, &graph::Port::name);
  if (found != ports.end()) return found - ports.begin();
  std::vector<std::string_view> names;
  names.reserve(ports.size());
  for (const graph::Port& port : ports) names.push_back(port.name);
  throw InvalidInput("the state names the {} '{}', which the model lacks{}", kind, name,
                     suggestion(name, names));
}

// What each symbolic size of the state becomes in a run.
using NextSizes = std::map<std::string, sym::Expr>;

bool can_follow(const graph::Type& before, const graph::Type& after, NextSizes& next) {
  if (!before.is_tensor() || !after.is_tensor() || before.dtype != after.dtype ||
      before.shape.size() != after.shape.size())
    return false;
  return std::ranges::equal(before.shape, after.shape, [&](const sym::Expr& size, const sym::Expr& later) {
    return later ==
           (size.atom() == nullptr ? size : next.try_emplace(size.atom()->name, later).first->second);
  });
}

// Where each port goes. Those that stay are numbered anew.
std::vector<BufferRef> move_ports(std::vector<runtime::Port>& ports, Space space,
                                  const std::map<size_t, uint64_t>& state_buffers) {
  std::vector<BufferRef> places;
  std::vector<runtime::Port> kept;
  for (runtime::Port& port : ports) {
    if (const auto found = state_buffers.find(places.size()); found != state_buffers.end()) {
      places.push_back({Space::kState, found->second});
    } else {
      places.push_back({space, kept.size()});
      kept.push_back(std::move(port));
    }
  }
  ports = std::move(kept);
  return places;
}

}  // namespace

std::vector<StatePair> find_state(const graph::Module& module,
                                  const std::map<std::string, std::string>& names) {
  if (names.empty()) return {};
  if (!plan::is_straight(*module.main()))
    throw Unsupported("a model with control flow or data-dependent sizes cannot keep state");
  const std::vector<graph::Port> inputs = graph::inputs_of(module);
  const std::vector<graph::Port> outputs = graph::outputs_of(module);
  std::vector<StatePair> pairs;
  NextSizes next;
  for (const auto& [input, output] : names) {
    const StatePair pair{position_of(inputs, input, "input"), position_of(outputs, output, "output")};
    if (std::ranges::count(pairs, pair.output, &StatePair::output) > 0)
      throw InvalidInput("the state names the output '{}' twice", output);
    const graph::Type& before = inputs[pair.input].type;
    const graph::Type& after = outputs[pair.output].type;
    if (!can_follow(before, after, next)) {
      throw InvalidInput("the output '{}' is {}, and cannot become the input '{}', which is {}", output,
                         after.str(), input, before.str());
    }
    pairs.push_back(pair);
  }
  return pairs;
}

void hold_state(const std::vector<StatePair>& pairs, Assembly& assembly) {
  if (pairs.empty()) return;
  runtime::Program& program = assembly.program;
  const LoweredStage& stage = assembly.stages[0];
  SizeTable sizes(program);
  std::map<size_t, uint64_t> read_from;
  std::map<size_t, uint64_t> written_to;
  std::map<uint64_t, runtime::Carried> carried;
  for (const StatePair& pair : pairs) {
    const graph::Value& result = stage.lowered.outputs[pair.output];
    const bool in_place = result->is(kernels::kBlocks);
    read_from[pair.input] = 2 * program.states.size();
    written_to[pair.output] = (2 * program.states.size()) + (in_place ? 0 : 1);
    const sym::Expr bytes = sym::max(bytes_of(result), bytes_of(stage.function->params[pair.input]));
    const runtime::Port& before = program.inputs[pair.input];
    program.states.push_back({before.name, sizes.add(in_place ? bytes_of(result) : bytes), in_place});
    for (size_t axis = 0; axis < before.shape.size(); ++axis) {
      const runtime::SizeStep& step = program.sizes[before.shape[axis].size];
      const runtime::SizeId next = program.outputs[pair.output].shape[axis].size;
      if (step.op != runtime::SizeStep::Op::kSymbol) continue;
      carried[step.a] = {static_cast<uint32_t>(step.a), next, next != before.shape[axis].size};
    }
  }
  const bool all_in_place = std::ranges::count(program.states, 0, &runtime::State::in_place) == 0;
  for (auto& [symbol, size] : carried) {
    if (!all_in_place) size.can_rewind = 0;
    program.carried.push_back(size);
  }

  const std::vector<BufferRef> inputs = move_ports(program.inputs, Space::kInput, read_from);
  const std::vector<BufferRef> outputs = move_ports(program.outputs, Space::kOutput, written_to);
  for (runtime::Launch& launch : program.launches) {
    for (BufferRef& buffer : launch.buffers) {
      if (buffer.space == Space::kInput) {
        buffer = inputs[buffer.where];
      } else if (buffer.space == Space::kOutput) {
        buffer = outputs[buffer.where];
      }
    }
  }
}

}  // namespace onefold::driver
