// A model in which the rank of a value depends on the sizes of the inputs, as after a traced squeeze. Our
// ranks are fixed, so such a model is imported once for each outcome of the condition.
#pragma once

#include <functional>
#include <utility>
#include <vector>

#include "base/error.h"
#include "graph/function.h"

namespace onefold::onnx {

// Conditions, each of which is 0 or 1, and whether they are taken to hold.
using Assumptions = std::vector<std::pair<sym::Expr, bool>>;

// The refusal of a node that would import if the outcome of this condition were known.
class UndecidedRank : public Unsupported {
 public:
  UndecidedRank(const Error& cause, sym::Expr condition)
      : Unsupported("{}; pin the sizes that decide between them", cause.what()),
        condition_(std::move(condition)) {}

  const sym::Expr& condition() const { return condition_; }

 private:
  sym::Expr condition_;
};

// Calls `import` with more assumptions for as long as it throws UndecidedRank. An outcome under which the
// model does not import becomes a check of the sizes; where both do, the result branches.
graph::Module import_variants(const std::function<graph::Module(const Assumptions&)>& import);

}  // namespace onefold::onnx
