// What AlterOpLayout and ConvertLayout share: changes the layouts of convolutions and pools, and pushes the
// transposes that this takes out to the edges.
#pragma once

#include <functional>
#include <optional>

#include "graph/function.h"

namespace onefold::passes {

struct LayoutPolicy {
  // Asked of each convolution and pool. With no answer, a convolution stays and a pool follows its data.
  std::function<std::optional<bool>(const graph::Node&)> channels_last;
  // Makes a convolution's padding an operator of its own, where our kernel wants that.
  bool pads_data = false;
};

graph::FunctionPtr change_layouts(const graph::FunctionPtr& function, const LayoutPolicy& policy);

}  // namespace onefold::passes
