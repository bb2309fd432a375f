// AlterOpLayout. On every target, our kernels want the channels last.
#include "ops/transposed_conv.h"
#include "passes/change_layouts.h"
#include "passes/standard.h"

namespace onefold::passes {

Pass alter_op_layout() {
  return function_pass("AlterOpLayout", 1, [](const graph::FunctionPtr& function, const Context&) {
    // A transposed convolution has no kernel of its own: it is the plain one inside that needs a layout.
    const auto plain = graph::transform(function, [](const graph::Value&, const graph::Value& node) {
      return ops::is_conv_transpose(*node) ? graph::expand(node) : node;
    });
    return change_layouts(plain,
                          {.channels_last = [](const graph::Node&) { return true; }, .pads_data = true});
  });
}

}  // namespace onefold::passes
