// AlterOpLayout. On every target, our kernels want the channels last.
#include "passes/change_layouts.h"
#include "passes/standard.h"

namespace onefold::passes {

Pass alter_op_layout() {
  return function_pass("AlterOpLayout", 1, [](const graph::FunctionPtr& function, const Context&) {
    return change_layouts(function,
                          {.channels_last = [](const graph::Node&) { return true; }, .pads_data = true});
  });
}

}  // namespace onefold::passes
