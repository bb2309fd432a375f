// The loops of one stage, and the steps that rearrange them.
//
// No step changes a bit of the result: each element is written once, by one thread, and a float reduction
// takes its terms in their first order. A step that could break this throws InvalidInput and changes nothing.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "kernels/schedule/stages.h"
#include "loop/expr.h"

namespace onefold::kernels {

struct Loop {
  enum class Mode : uint8_t { kSerial, kParallel, kVectorized, kUnrolled };
  sym::Expr variable;
  bool reduces = false;
  Mode mode = Mode::kSerial;

  const std::string& name() const { return variable.atom()->name; }
  const sym::Expr& extent() const { return variable.atom()->a; }
};

// "serial", "parallel", "vectorized" or "unrolled"
std::string_view name(Loop::Mode mode);

class Nest {
 public:
  // Serial loops i0, i1 ... over the result, round loops k0, k1 ... that are reduced.
  explicit Nest(const Stage& stage);

  // The first is outermost.
  const std::vector<Loop>& loops() const { return loops_; }
  // The index of each of the stage's first loops, in the variables of the present ones.
  const sym::Exprs& point() const { return point_; }
  // Cuts off what a split adds past the end. Each condition falls by a constant for each step of a loop.
  const loop::Guard& bounds() const { return bounds_; }

  // Makes NAME_outer, and within it NAME_inner of `factor` iterations, or of all if they are fewer.
  void split(const std::string& name, int64_t factor);
  // These loops take one another's places, to stand in this order.
  void reorder(const std::vector<std::string>& names);
  void mark(const std::string& name, Loop::Mode mode);

  // The same, with the vectorized loop made into one over whole vectors and one over exactly their lanes.
  Nest in_vectors(int register_lanes) const;

 private:
  size_t find(const std::string& name) const;
  size_t find_serial(const std::string& name) const;
  void divide(size_t place, int64_t factor);
  void require_unrollable(const Loop& loop) const;

  std::vector<Loop> loops_;
  sym::Exprs point_;
  loop::Guard bounds_;
  bool rounds_ = false;
};

}  // namespace onefold::kernels
