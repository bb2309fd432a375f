// Emits the loops of a nest, or of a part of one, and keeps them within the nest's bounds.
//
// A serial loop is cut short, and a task or an unrolled copy is skipped, so that the bounds hold when all
// loops not yet entered are at 0. Only the lanes after the first are then left to guard.
#pragma once

#include <functional>
#include <span>

#include "kernels/schedule/nest.h"
#include "loop/builder.h"

namespace onefold::kernels {

class Walk {
 public:
  // A place within some of the loops.
  struct Place {
    sym::Bindings indices;  // The value of each loop entered, and of the vectorized one.
    loop::Guard bounds;     // Those that are not yet known to hold.
    bool may_be_whole = true;
  };
  using Body = std::function<void(const Place&)>;

  // The nest's vectorized loop, if any, runs over exactly the lanes of one vector.
  Walk(loop::Builder& builder, const Nest& nest);

  // Makes a task of each iteration of the parallel loops. It comes before any statement.
  void tasks(const Body& body);
  // Serial and unrolled loops, the first outermost.
  void loops(std::span<const Loop> loops, const Place& place, const Body& body);

  // The position in the vector, which is 0 if there is none.
  sym::Expr lane() const { return sym::lane(lanes_); }
  int lanes() const { return lanes_; }
  // The lanes that lie within the result, at a place within all its other loops.
  loop::Guard valid_lanes(const Place& place) const;

 private:
  void enter(const sym::Bindings& values, const Place& place, bool needs_test, const Body& body);
  bool peel_whole_tile(std::span<const Loop> loops, const Place& place, const Body& body);
  bool is_settled(const sym::Expr& bound, bool but_for_tile) const;

  loop::Builder& b_;
  const Nest& nest_;
  int lanes_ = 1;
  sym::Expr vector_variable_;
  sym::Bindings first_;  // Each loop at 0.
  sym::Bindings last_;   // Each unrolled or vectorized loop at its end.
};

}  // namespace onefold::kernels
