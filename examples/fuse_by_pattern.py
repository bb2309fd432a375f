"""A new fusion from a pattern: a matmul, a bias and an optional tanh become one kernel, even at level 0."""

import numpy as np

import onefold
from onefold import ir, ops, passes, pattern

product = pattern.wildcard() @ pattern.constant("weights")
layer = pattern.optional("tanh", product + pattern.constant())
entry = pattern.Entry("mine.layer", layer, check=lambda match: match["weights"].dtype == "float32")

weights, bias = np.eye(8, dtype="float32")[::-1], np.arange(8, dtype="float32")
x = ir.parameter("x", ["batch", 8])
module = ir.Module(ir.Function([x], ops.exp(ops.tanh(x @ weights + bias))))

model = onefold.compile(module, opt_level=0, pipeline=[passes.FuseOpsByPattern([entry])])
for kernel in model.explain()["kernels"]:
    print(kernel["ops"])
