"""Device placement, and the OpenCL kernels that run what lies on the device."""

from collections import Counter, defaultdict

import ml_dtypes
import numpy as np
import pytest

import onefold
from offloading import assert_agree, function_of, inputs_for, launches, needs, python, weights, x
from onefold import ir, ops, passes

place = passes.get("RewriteAnnotatedOps")


def there_and_back():
    """Four steps on the CPU, four on the device, and four on the CPU again."""
    value = x("n", 4)
    for step in range(12):
        value = ops.softmax(value) if step % 4 == 3 else ops.tanh(value)
        if 4 <= step < 8:
            value = ops.on_device(value, "opencl")
    return function_of(value)


def copies(module):
    return [
        (node.attrs["source"], node.attrs["device"]) for node in module.main.nodes if node.op == "device_copy"
    ]


def test_copies_stand_at_the_borders_only():
    placed = place(there_and_back())
    assert copies(placed) == [("cpu", "opencl"), ("opencl", "cpu")]
    assert ir.structural_equal(place(placed), placed)


def test_the_fallback_takes_what_has_no_annotation():
    data = x(4)
    function = function_of(*ops.split(ops.on_device(ops.exp(data) + data, "cpu") * weights(4) - data, 2))
    placed = place.with_config(fallback="opencl")(function)
    assert Counter(copies(placed)) == {("cpu", "opencl"): 2, ("opencl", "cpu"): 3}
    inputs = inputs_for(function)
    assert_agree(ir.evaluate(placed, *inputs), ir.evaluate(function, *inputs), 0)


def test_storage_is_reused_within_a_device_and_never_across():
    tenants = defaultdict(list)
    for node in passes.get("PlanMemory")(place(there_and_back())).main.nodes:
        if node.op == "in_storage":
            tenants[node.attrs["storage"][0]].append(node.attrs["device"])
    assert sum(map(len, tenants.values())) == 14
    assert all(len(set(devices)) == 1 for devices in tenants.values())
    # Two storages take turns on each device, and the output has its own.
    assert Counter(devices[0] for devices in tenants.values()) == {"cpu": 3, "opencl": 2}


def test_misplacements():
    value = ops.exp(x(2))
    with pytest.raises(onefold.InvalidModel, match="placed on both 'opencl' and 'cpu'"):
        place(function_of(ops.on_device(value, "opencl") + ops.on_device(value, "cpu")))
    with pytest.raises(onefold.InvalidInput, match="there is no back end 'gpu'"):
        onefold.compile(function_of(ops.on_device(value, "gpu")))


@needs("opencl")
@pytest.mark.parametrize("steps", [[], ["RewriteAnnotatedOps"], ["RewriteAnnotatedOps", "PlanMemory"]])
def test_a_placed_graph_runs(steps):
    function = there_and_back()
    model = onefold.compile(passes.Sequential(steps)(function))
    assert [ops for backend, ops in launches(model) if backend != "cpu"] == [
        ["tanh", "tanh", "tanh", "softmax"]
    ]
    for n in 3, 70, 0:
        (expected,) = (data,) = inputs_for(function, n=n)
        for step in range(12):
            expected = (
                np.exp(expected) / np.exp(expected).sum(1, keepdims=True)
                if step % 4 == 3
                else np.tanh(expected)
            )
        assert_agree(model(data), [expected])


def on_opencl(function):
    model = onefold.compile(function, config={"RewriteAnnotatedOps.fallback": "opencl"}, opt_level=0)
    assert {backend for backend, _ in launches(model)} == {"opencl"}
    return model


@needs("opencl")
def test_an_index_from_data_is_checked():
    model = on_opencl(function_of(ops.take(x(3, 2), x(2, dtype="int64"), axis=0)))
    table = np.arange(6, dtype="float32").reshape(3, 2)
    with pytest.raises(onefold.InvalidInput, match="region 'opencl_0': an index is out of range"):
        model(table, np.array([0, 3]))
    assert_agree(model(table, np.array([-1, 0])), [table[[-1, 0]]], 0)


def special_values(dtype):
    if np.dtype(dtype).kind in "iu":
        limits = np.iinfo(dtype)
        return np.array([limits.min, limits.max, 0, 1, 2, 7, 100, *([-1, -7] if limits.min else [])], dtype)
    return np.array([np.nan, np.inf, -np.inf, 0, -0.0, 1e-6, 0.5, -2.5, 3, 70, 6e4], dtype)


@needs("opencl")
@pytest.mark.parametrize(
    "dtype",
    [
        "float16",
        "int8",
        *(
            pytest.param(dtype, marks=pytest.mark.full)
            for dtype in (ml_dtypes.bfloat16, "float32", "float64", "uint16", "int32", "int64", "uint64")
        ),
    ],
)
def test_scalar_operations_keep_their_meaning(dtype):
    values = special_values(dtype)
    a, b = x(len(values), len(values), dtype=dtype), x(len(values), len(values), dtype=dtype)
    binary, unary = (
        ["add", "subtract", "multiply", "divide", "remainder", "power", "minimum", "maximum"],
        ["negative", "abs"],
    )
    if values.dtype.kind in "iu":
        binary, unary = [*binary, "bitwise_xor", "left_shift", "right_shift"], [*unary, "bitwise_not"]
    else:
        unary += ["sqrt", "floor", "round", "exp", "log", "erf", "tanh", "atan"]
    results = [ops.build(op, a, b) for op in binary] + [ops.build(op, a) for op in unary]
    results += [
        ops.cast(value, dtype)
        for value in (a < b, ops.equal(a, b), ops.cast(a, "int16"), ops.cast(a, "bool"))
    ]
    function = function_of(ops.concat(results))
    inputs = np.meshgrid(values, values)
    (found,), (wanted,) = on_opencl(function)(*inputs), ir.evaluate(function, *inputs)
    if values.dtype.kind in "iu":
        np.testing.assert_array_equal(found, wanted)
    else:
        bound = 4 * float(ml_dtypes.finfo(dtype).eps)
        np.testing.assert_allclose(found.astype("float64"), wanted.astype("float64"), rtol=bound, atol=1e-37)


@needs("opencl")
def test_the_child_of_a_fork_is_refused_and_does_not_hang():
    code = """
import os, numpy as np, onefold
x = onefold.ir.parameter("x", [2])
model = onefold.compile(onefold.ir.Function([x], onefold.ops.reshape(x, [2, 1])), offload="opencl")
if os.fork() == 0:
    try:
        model(np.zeros(2, "float32"))
    except onefold.Unsupported as error:
        print(error, flush=True)
    os._exit(0)
os.wait()
"""
    assert "does not survive a fork" in python(code)
