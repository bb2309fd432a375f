// Axes that a model computes from its data. Their number is known, and so is each rank: only sizes depend on
// them. So an operator works on every axis, in a way that does nothing to those that were not chosen.
#pragma once

#include "onnx/node.h"

namespace onefold::onnx {

class RunTimeAxes {
 public:
  // The run fails if an axis is out of range or repeated.
  RunTimeAxes(Node& node, size_t position, int64_t rank);

  int64_t count() const { return count_; }
  // For each axis, as bool[rank].
  Value chosen() const;
  // A vector with list[n] at the nth chosen axis, and `otherwise` at the rest.
  Value spread(const Value& list, const Value& otherwise) const;
  // The sizes of the axes that were not chosen.
  Shape remove_from(const Shape& shape) const;
  // The reverse, with a size of 1 at each chosen axis.
  Shape insert_into(const Shape& shape) const;

 private:
  // bool[rank - count, rank]: whether the nth of the axes that were not chosen is this one.
  Value others() const;

  int64_t rank_;
  int64_t count_;
  Value matches_;  // bool[count, rank]: whether the nth chosen axis is this one.
};

// For an operator that takes one axis. If that is not constant, `build` makes a branch for each axis for
// which it does not throw InvalidModel, and the run picks one or fails.
Value with_any_axis(Node& node, size_t position, int64_t rank,
                    const std::function<Value(int64_t axis)>& build);

}  // namespace onefold::onnx
