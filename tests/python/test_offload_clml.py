"""The back end "clml": its table, its two pipelines and its queries."""

import numpy as np
import pytest

import onefold
from offloading import (
    assert_agree,
    composites,
    declined,
    every_reason,
    function_of,
    inputs_for,
    launches,
    needs,
    python,
    run_in_new_process,
    statistics,
    weights,
    x,
)
from onefold import ir, offload, ops, passes

TABLE = offload.table("clml")
BINARY = ["add", "subtract", "multiply", "divide", "maximum", "minimum"]
UNARY = {"softmax": ops.softmax, "relu": ops.relu, "clip": lambda data: ops.clip(data, 0, 1)}
POOLS = ["max_pool2d", "avg_pool2d"]
CONVOLUTIONS = {
    "pad_conv2d": lambda data, w, **attrs: ops.conv2d(ops.pad(data, [0, 0, 1, 0]), w, **attrs),
    "conv2d": ops.conv2d,
    "conv2d_transpose": ops.conv2d_transpose,
}
ADRENO = {"clml.device": "QUALCOMM Adreno(TM) 830", "clml.sdk_version": 5}


def convolution(name, dtype="float32", **attrs):
    return CONVOLUTIONS[name](x("n", 2, 4, 2, dtype=dtype), weights(2, 2, 2, 1, dtype=dtype), **attrs)


def reshaped_norm(data, parameters):
    return ops.reshape(ops.batch_norm(data, *parameters), data.shape)


def matches():
    yield from ((name, convolution(name)) for name in CONVOLUTIONS)
    yield "conv2d", ops.relu(convolution("conv2d", "float16"))
    yield "batch_norm", reshaped_norm(x("n", 3, 2), statistics(3))
    yield from ((op, getattr(ops, op)(x(1, 5), x(1, 5))) for op in BINARY)
    yield from ((op, make(x(1, "n"))) for op, make in UNARY.items())
    yield from ((op, getattr(ops, op)(x(2, 2, 5, 4), 3, strides=2, padding=1)) for op in POOLS)
    yield "global_avg_pool", ops.mean(x("n", 3, 2, 2), [2, 3], keepdims=True)
    yield "reshape", ops.reshape(x("n", 6, dtype="int64"), [3, "n", 2])


def declines():
    for name in CONVOLUTIONS:
        yield name, "NCHW data", ops.relu(convolution(name, channels_last=True))
        yield name, "float32 or float16", convolution(name, "float64")
        layer = convolution(name)
        yield name, "a bias by channel", layer + weights(layer.shape[2], 1)
    yield "batch_norm", "constant parameters", reshaped_norm(x(1, 3), [x(3), *statistics(3)[1:]])
    yield (
        "batch_norm",
        "float32 parameters",
        reshaped_norm(x(1, 3, dtype="float16"), statistics(3, "float16")),
    )
    for op in BINARY:
        make = getattr(ops, op)
        yield op, "no scalar", make(x(1), x())
        yield op, "no int64", make(x(1, dtype="int64"), x(1, dtype="int64"))
        yield op, "a first size of at most 1", make(x("n"), x("n"))
        yield op, "equal shapes", make(x(1, 3), x(1, 1))
    for op, make in UNARY.items():
        yield op, "a first size of at most 1", make(x(2, 3))
        yield op, "no scalar", ops.softmax(x(), []) if op == "softmax" else make(x())
        if op != "softmax":
            yield op, "no int64", make(x(1, dtype="int64"))
    tall = ops.pad(x(1, 1, "n", 4), [0, 0, 2, 0])
    for op in POOLS:
        yield op, "positive sizes", getattr(ops, op)(x("n", 1, 4, 4), 2)
        yield op, "no negative padding", getattr(ops, op)(tall, 2, padding=[1 - ir.size("n"), 0, 0, 0])
    yield "global_avg_pool", "4-D data", ops.mean(x(1, 2, 3, 4, 5), [2, 3])
    yield "global_avg_pool", "positive sizes but for the batch", ops.mean(x(1, 2, "n", 4), [2, 3])


MATCHES, DECLINES = list(matches()), list(declines())


def test_the_cases_cover_the_table():
    assert list(dict.fromkeys(f"clml.{name}" for name, _ in MATCHES)) == [entry.name for entry in TABLE]
    assert {(f"clml.{name}", need) for name, need, _ in DECLINES} == every_reason(TABLE)


@pytest.mark.parametrize(("name", "result"), MATCHES)
def test_matches(name, result):
    assert composites(TABLE, result) == [f"clml.{name}"]


@pytest.mark.parametrize(("name", "need", "result"), DECLINES)
def test_declines(name, need, result):
    assert (f"clml.{name}", need) in declined(TABLE, result)


@pytest.mark.parametrize("name", CONVOLUTIONS)
def test_a_convolution_takes_each_optional_part(name):
    layer = convolution(name)
    for biased in layer, layer + weights(2, 1, 1), ops.bias_add(layer, weights(2), axis=1):
        for normal in biased, ops.batch_norm(biased, *statistics(2)), reshaped_norm(biased, statistics(2)):
            for result in normal, ops.relu(normal), ops.clip(normal, 0, 6):
                assert composites(TABLE, result) == [f"clml.{name}"]


@needs("clml")
@pytest.mark.parametrize(
    "names", [["pad_conv2d", "batch_norm", "reshape"], pytest.param(None, marks=pytest.mark.full)]
)
def test_each_entry_runs(names):
    results = [result for name, result in MATCHES if names is None or name in names]
    function = function_of(*results)
    model = onefold.compile(passes.FuseOpsByPattern(TABLE, annotate_codegen=True)(function))
    assert [backend for backend, _ in launches(model)] == ["clml"] * len(results)
    for n in 3, 0:
        inputs = inputs_for(function, n=n)
        assert_agree(model(*inputs), ir.evaluate(function, *inputs))


def test_append_reshape_to_bn():
    norm = ops.batch_norm(x("n", 3), *statistics(3))
    module = passes.get("AppendReshapeToBN")(function_of(norm + norm))
    assert ir.structural_equal(module.main.result, (lambda kept: kept + kept)(ops.reshape(norm, norm.shape)))


@needs("clml")
def test_the_pipeline_changes_layouts_folds_norms_and_merges(tmp_path):
    layer = ops.conv2d(x(1, 6, 6, 3), weights(4, 3, 3, 3), channels_last=True)
    first = ops.transpose(ops.relu(ops.batch_norm(layer, *statistics(4), axis=3)), [0, 3, 1, 2])
    function = function_of(ops.exp(ops.batch_norm(ops.max_pool2d(first, 2), *statistics(4)) - 9))
    model = onefold.compile(passes.get("OpenCLMLOffLoad")(function))
    region = ["conv2d", "add", "relu", "max_pool2d", "batch_norm", "reshape"]
    assert launches(model) == [("cpu", ["transpose"]), ("clml", region), ("cpu", ["subtract", "exp"])]
    inputs = inputs_for(function)
    assert_agree(run_in_new_process(model, inputs, tmp_path), ir.evaluate(function, *inputs))


def quantized_matmul(shape=(1, "n", 64), packed=(64, 8), dtype="float16", bits=0, **flags):
    numbers = np.random.default_rng(0).integers(0, 16, packed).astype("uint8")
    scales = [*packed[:-2], packed[-2] // 32 or 1, packed[-1] * (8 // (bits or 8))]
    decoded = ops.dequantize(numbers, weights(*scales, dtype=dtype), axis=-2, block=32, bits=bits)
    return ops.matmul(x(*shape, dtype=dtype), decoded, **flags)


def decoded(product):
    numbers, scales = (node.attrs["value"].astype("float64") for node in product.inputs[1].inputs)
    return numbers * scales.repeat(32, axis=0)


@needs("clml")
def test_the_quantized_matmul_is_offloaded_for_adreno_with_sdk_5():
    first, second = quantized_matmul(packed=(64, 64)), quantized_matmul()
    function = function_of(first.with_inputs(first / 64, second.inputs[1]))
    model = onefold.compile(function, offload="clml", config=ADRENO)
    assert [kernel["name"] for kernel in model.explain()["kernels"] if "dequantize" in kernel["ops"]] == [
        "clml_0",
        "clml_1",
    ]
    (data,) = inputs_for(function, n=3)
    assert_agree(model(data), [(data @ decoded(first) / 64 @ decoded(second)).astype("float16")], 2e-3)


@pytest.mark.parametrize("change", [{"clml.sdk_version": 4}, {"clml.device": "Mali-G710"}])
def test_the_quantized_matmul_is_left_alone_on_other_targets(change):
    module = ir.Module(function_of(quantized_matmul()))
    with passes.PassContext(config=ADRENO):
        assert [node.op for node in passes.get("OpenCLMLOffLoadForLLM")(module).main.nodes] == ["call"]
    with passes.PassContext(config=ADRENO | change):
        assert ir.structural_equal(passes.get("OpenCLMLOffLoadForLLM")(module), module)


@pytest.mark.parametrize(
    ("need", "changes"),
    [
        ("float16", {"dtype": "float32"}),
        ("a 3-D result whose first size is 1", {"shape": (3, 64)}),
        ("a 3-D result whose first size is 1", {"shape": ("n", 3, 64)}),
        ("a 2-D weight with a row for each column of x", {"packed": (1, 64, 8)}),
        ("a 2-D weight with a row for each column of x", {"packed": (32, 64), "transpose_b": True}),
        ("a packed weight with the result's last size", {"bits": 4}),
    ],
)
def test_the_quantized_matmul_declines(need, changes):
    model = onefold.compile(
        function_of(quantized_matmul(**changes)), pipeline=["OpenCLMLOffLoadForLLM"], config=ADRENO
    )
    assert [(each["entry"], each["needs"]) for each in model.explain()["declined"]] == [
        ("clml.dequantize_matmul", need)
    ]


def test_the_queries():
    assert offload.clml_runtime_present() == ("clml" in offload.available())
    with passes.PassContext(config=ADRENO):
        assert offload.clml_sdk_version() == 5


def test_with_no_device_the_version_is_2_and_running_is_an_error(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("OCL_ICD_VENDORS", str(tmp_path))  # The loader finds no driver there.
    assert (
        python("from onefold.offload import *; print(clml_sdk_version(), clml_runtime_present())")
        == "2 False"
    )
    ir.save(function_of(quantized_matmul(), ops.relu(x(1))), "model.ofir")
    assert [
        kernel["ops"]
        for kernel in cli.json("explain", "model.ofir", "--offload", "clml")["kernels"]
        if kernel["backend"] == "clml"
    ] == [["relu"]]
    assert "the back end 'clml' cannot run here" in cli.refusal(
        "run", "model.ofir", "--random", "--offload", "clml"
    )
