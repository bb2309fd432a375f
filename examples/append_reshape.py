"""A pass that follows each batch norm with a reshape to its input's shape."""

from onefold import ir, ops, passes, pattern


@passes.module_pass
def append_reshape(module: ir.Module) -> ir.Module:
    def reshaped(match: pattern.Match) -> ir.Value:
        return ops.reshape(match.root, match.root.inputs[0].shape)

    return pattern.rewrite(pattern.call("batch_norm"), reshaped, module)


x = ir.parameter("x", ["batch", 2, 4, 4])
statistics = [2.0, 3.0], [0.0, 1.0], [0.5, -0.5], [1.0, 4.0]  # scale, bias, mean, variance
module = ir.Module(ir.Function([x], ops.batch_norm(ops.relu(ops.batch_norm(x, *statistics)), *statistics)))
print(append_reshape(module))
