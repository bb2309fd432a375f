#include "kernels/narrow.h"

#include <algorithm>

#include "graph/structure.h"
#include "ops/loop_function.h"

namespace onefold::kernels {

void narrow_indices(Kernel& kernel, const graph::Node& call) {
  if (!call.is(graph::kCall)) return;
  const graph::Function& callee = *call.attrs.get<graph::FunctionPtr>("callee");
  if (!callee.attrs.flag(ops::kNarrowKey)) return;
  sym::Exprs sizes{ops::kMaxNarrowSize};
  for (const sym::Expr& size : ops::tensor_sizes(callee)) {
    if (!size.is_constant()) sizes.push_back(size);
  }
  const auto is_bounded = [&](const graph::Value& buffer) {
    const sym::Expr count = sym::product(buffer->shape());
    return std::ranges::any_of(sizes,
                               [&](const sym::Expr& size) { return sym::prove_less_equal(count, size); });
  };
  if (!std::ranges::all_of(kernel.buffers, is_bounded)) return;
  kernel.function.int32_sizes = std::move(sizes);
  kernel.schedule += "; 32-bit indices";
}

}  // namespace onefold::kernels
