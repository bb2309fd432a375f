// What the back ends' tables and code generators share.
#pragma once

#include "base/error.h"
#include "graph/external.h"
#include "passes/matching.h"
#include "pattern/registry.h"

namespace onefold::offload {

using graph::Value;
using graph::Values;
using passes::map_of;
using pattern::any;
using pattern::either;
using pattern::Match;
using pattern::Pattern;
using pattern::Requirement;

// Holds if `test` does for the tensor of each matched node, and for each of their inputs.
Requirement each_tensor(std::string what, std::function<bool(const graph::Type&)> test);
Requirement each_dtype(std::string what, std::vector<DType> dtypes);
// Holds if `test` does for the captured node, or if there is none.
Requirement captured(std::string name, std::string what, std::function<bool(const Value&)> test);

// The layer, or its sum with a constant that is captured as "bias". The layer must be captured as "layer".
Pattern with_optional_bias(const Pattern& layer);
// The last axis of a matmul, or the channels of a convolution.
int64_t channels_of(const graph::Node& layer);
// The bias as one number, or as one for each channel. Null if it varies in some other way.
Value bias_vector(const Match& match);
Requirement bias_by_channel();

bool is_positive(const sym::Expr& size);

// The tensors that a region gives, in order.
Values results_of(const graph::Function& region);

// For a region that was not made from the back end's own table.
[[noreturn]] void refuse(const Value& node);

// Numbers the sizes that generated code needs, each once.
class SizeList {
 public:
  explicit SizeList(graph::ExternalCode& code) : sizes_(code.sizes) {}
  int64_t add(const sym::Expr& size);
  Ints add(const sym::Exprs& sizes);

 private:
  sym::Exprs& sizes_;
};

}  // namespace onefold::offload
