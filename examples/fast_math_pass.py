"""A pass that swaps exp, erf, tanh and softmax for their fast forms."""

import onefold
from onefold import ir, ops, passes


class FastForms(ir.Mutator):
    def visit(self, node: ir.Value) -> ir.Value:
        if node.op in ("exp", "erf", "tanh", "softmax"):
            return ops.build("fast_" + node.op, *node.inputs, **node.attrs)
        return node


use_fast_forms = passes.function_pass(FastForms)

x = ir.parameter("x", ["batch", 16])
module = ir.Module(ir.Function([x], ops.softmax(ops.erf(x) + ops.tanh(x) * ops.exp(x))))
print(use_fast_forms(module))
model = onefold.compile(module, pipeline=[use_fast_forms, *passes.default_pipeline()])
