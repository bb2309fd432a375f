#include "kernels/schedule/nest.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "kernels/axes.h"

namespace onefold::kernels {
namespace {

using Mode = Loop::Mode;

// These bound the generator's stack, a tile's scratch memory and LLVM's time.
constexpr size_t kMaxLoops = 64;
constexpr int64_t kMaxFactor = 1 << 20;
constexpr int64_t kMaxCopies = 256;
// Up to this many vectors are written out, so that sums over them can stay in registers.
constexpr int64_t kMaxUnrolledVectors = 4;

sym::Exprs reduced_variables(const std::vector<Loop>& loops) {
  sym::Exprs variables;
  for (const Loop& loop : loops) {
    if (loop.reduces && loop.extent() != 1) variables.push_back(loop.variable);
  }
  return variables;
}

}  // namespace

std::string_view name(Mode mode) {
  static constexpr std::array kNames{"serial", "parallel", "vectorized", "unrolled"};
  return kNames.at(static_cast<size_t>(mode));
}

Nest::Nest(const Stage& stage) : rounds_(is_float(stage.value->dtype())) {
  for (const bool reduces : {false, true}) {
    const graph::Shape extents = reduces ? stage.reduced_extents() : stage.spatial_extents();
    for (size_t i = 0; i < extents.size(); ++i) {
      point_.push_back(sym::index(fmt::format("{}{}", reduces ? 'k' : 'i', i), extents[i]));
      loops_.push_back({point_.back(), reduces});
    }
  }
}

size_t Nest::find(const std::string& name) const {
  std::vector<std::string_view> names;
  for (const Loop& loop : loops_) {
    if (loop.name() == name) return names.size();
    names.push_back(loop.name());
  }
  throw InvalidInput("there is no loop '{}'; the loops are [{}]", name, fmt::join(names, ", "));
}

size_t Nest::find_serial(const std::string& name) const {
  const size_t place = find(name);
  if (loops_[place].mode != Mode::kSerial)
    throw InvalidInput("{} is {} already", name, kernels::name(loops_[place].mode));
  return place;
}

void Nest::divide(size_t place, int64_t factor) {
  const Loop whole = loops_[place];
  const Loop outer{sym::index(whole.name() + "_outer", sym::ceil_div(whole.extent(), factor)), whole.reduces};
  const Loop inner{sym::index(whole.name() + "_inner", factor), whole.reduces, whole.mode};
  const sym::Expr position = outer.variable * factor + inner.variable;
  sym::Exprs point = sym::substitute(point_, {{whole.variable, position}});
  bounds_ = sym::substitute(bounds_, {{whole.variable, position}});
  point_ = std::move(point);
  if (sym::mod(whole.extent(), factor) != 0) bounds_.push_back(whole.extent() - position - 1);
  loops_[place] = inner;
  loops_.insert(loops_.begin() + static_cast<ptrdiff_t>(place), outer);
}

void Nest::split(const std::string& name, int64_t factor) {
  const size_t place = find_serial(name);
  if (factor < 1 || factor > kMaxFactor) throw InvalidInput("the factor must be from 1 to {}", kMaxFactor);
  if (loops_.size() >= kMaxLoops) throw InvalidInput("a stage may have {} loops at most", kMaxLoops);
  divide(place, std::clamp<int64_t>(loops_[place].extent().constant().value_or(factor), 1, factor));
}

void Nest::reorder(const std::vector<std::string>& names) {
  std::vector<size_t> sources;
  for (const std::string& name : names) {
    if (std::ranges::count(names, name) > 1) throw InvalidInput("{} is named twice", name);
    sources.push_back(find(name));
  }
  std::vector<size_t> places = sources;
  std::ranges::sort(places);
  std::vector<Loop> loops = loops_;
  for (size_t i = 0; i < places.size(); ++i) loops[places[i]] = loops_[sources[i]];
  if (rounds_ && reduced_variables(loops) != reduced_variables(loops_)) {
    throw InvalidInput("the reduction loops {} must keep their order, or floats would round differently",
                       sym::to_string(reduced_variables(loops_)));
  }
  loops_ = std::move(loops);
}

void Nest::require_unrollable(const Loop& loop) const {
  if (!loop.extent().is_constant()) {
    throw InvalidInput("the extent of {} is {}, which is no constant: split it, and unroll the inner loop",
                       loop.name(), loop.extent().str());
  }
  int64_t copies = std::min(loop.extent().offset(), kMaxCopies + 1);
  for (const Loop& other : loops_) {
    if (other.mode == Mode::kUnrolled) copies *= std::max<int64_t>(other.extent().offset(), 1);
  }
  if (copies > kMaxCopies) throw InvalidInput("that would make more than {} copies of the body", kMaxCopies);
}

void Nest::mark(const std::string& name, Mode mode) {
  Loop& loop = loops_[find_serial(name)];
  if (mode == Mode::kUnrolled) {
    require_unrollable(loop);
  } else if (loop.reduces) {
    throw InvalidInput("{} is a reduction loop: its {} would all update the same element", name,
                       mode == Mode::kParallel ? "threads" : "lanes");
  }
  const auto other = std::ranges::find(loops_, Mode::kVectorized, &Loop::mode);
  if (mode == Mode::kVectorized && other != loops_.end())
    throw InvalidInput("a stage has one vectorized loop at most, and {} is that", other->name());
  loop.mode = mode;
}

Nest Nest::in_vectors(int register_lanes) const {
  Nest nest = *this;
  const auto found = std::ranges::find(loops_, Mode::kVectorized, &Loop::mode);
  if (found == loops_.end()) return nest;
  const size_t place = found - loops_.begin();
  nest.divide(place, lanes_for(found->extent(), register_lanes));
  Loop& vectors = nest.loops_[place];
  if (vectors.extent().is_constant() && vectors.extent().offset() <= kMaxUnrolledVectors)
    vectors.mode = Mode::kUnrolled;
  return nest;
}

}  // namespace onefold::kernels
