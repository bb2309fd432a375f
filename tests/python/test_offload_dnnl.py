"""The back end "dnnl". The reference evaluator, which the ONNX node tests check, gives the right values."""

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

TABLE = offload.table("dnnl")


def conv(data, outputs=4, **attrs):
    return ops.conv2d(data, weights(outputs, data.shape[1], 3, 3), weights(outputs), padding=1, **attrs)


def residual_block(data):
    return ops.relu(conv(ops.relu(conv(data, data.shape[1])), data.shape[1]) + data)


MATCHES = [
    ("convolution", ops.conv1d(x("n", 4, 9), weights(6, 2, 3), groups=2, dilations=2, padding=[1, 2])),
    ("convolution", ops.relu(conv(x("n", 3, 5, 5)) + x("n", 4, 5, 5))),
    ("convolution", ops.clip(ops.conv2d(x(1, 20, 6, 6), weights(20, 1, 3, 3), groups=20, strides=2), 0, 1)),
    ("convolution", ops.sigmoid(ops.conv2d(x(1, 5, 6, 3), x(4, 3, 2, 2), channels_last=True) + weights(4))),
    (
        "convolution",
        ops.tanh(ops.bias_add(ops.conv3d(x(1, 2, 3, 4, 5), weights(3, 2, 2, 2, 2)), weights(3), axis=1)),
    ),
    ("matmul", ops.gelu(ops.dense(x("n", 5, 7), weights(33, 7), weights(33)))),
    ("matmul", ops.gelu(x(3, 7) @ weights(7, 2) + 1, tanh=True)),
    ("matmul", x("n", 1, 3, 4) @ x(2, 4, 5) + x("n", 2, 3, 5)),
    ("matmul", ops.matmul(x(2, 4, 3), weights(4, 5), transpose_a=True) + weights(5)),
    ("max_pool", ops.max_pool2d(x("n", 3, 8, 7), 3, strides=2, padding=1, ceil_mode=True)),
    ("max_pool", ops.max_pool1d(x(1, 7, 3), 2, channels_last=True)),
    ("avg_pool", ops.avg_pool2d(x("n", 3, 8, 7), 3, strides=2, padding=1, ceil_mode=True)),
    ("avg_pool", ops.avg_pool3d(x(1, 2, 4, 4, 4), 2, padding=1, count_padding=True)),
    ("global_avg_pool", ops.mean(x(2, 3, "n", 5), [2, 3])),
    ("softmax", ops.softmax(x("n", 5, 3), 1)),
    ("softmax", ops.softmax(x("n", 17))),
    ("layer_norm", ops.layer_norm(x("n", 3, 4), weights(3, 4), weights(3, 4), axis=1)),
    ("batch_norm", ops.batch_norm(x("n", 3, 2, 2), *statistics(3))),
    ("batch_norm", ops.batch_norm(x("n", 2, 3), *statistics(3), axis=2)),
]


def wide(*shape):
    return x(*shape, dtype="float64")


PADDED = {"padding": [ir.size("n"), 0]}
PRODUCT = x(2, 3) @ x(3, 3)
SOLID = "no dilation, and padding smaller than the window"
DECLINES = [
    ("convolution", "float32", ops.conv1d(wide(1, 1, 3), wide(1, 1, 2))),
    ("convolution", "weights of constant sizes", ops.conv1d(x(1, 1, 3), x("n", 1, 2))),
    ("convolution", "constant padding", ops.conv1d(x("n", 1, 3), x(1, 1, 2), **PADDED)),
    ("convolution", "a residual of the layer's shape", conv(x(1, 1, 3, 3)) + x(3)),
    (
        "convolution",
        "a bias by channel",
        ops.bias_add(ops.conv1d(x(1, 1, 3), x(2, 1, 2)), weights(2), axis=2),
    ),
    (
        "convolution",
        "constant bounds, in order",
        ops.clip(ops.conv1d(x(1, 1, 3), x(2, 1, 2)) + weights(2, 1), 0, x()),
    ),
    ("matmul", "float32", wide(2, 2) @ wide(2, 2)),
    ("matmul", "at most 12 axes", x(*[1] * 11, 2, 2) @ x(2, 2)),
    ("matmul", "an inner size that cannot be 0", x(2, "n") @ x("n", 2)),
    ("matmul", "a residual of the layer's shape", PRODUCT + PRODUCT),
    ("matmul", "a bias by channel", ops.bias_add(PRODUCT, weights(2), axis=0)),
    ("matmul", "constant bounds, in order", ops.clip(PRODUCT, 1, 0)),
    ("max_pool", "float32", ops.max_pool1d(wide(1, 1, 4), 2)),
    ("max_pool", "constant padding", ops.max_pool1d(x("n", 1, 4), 2, **PADDED)),
    ("max_pool", SOLID, ops.max_pool1d(x(1, 1, 4), 2, dilations=2)),
    ("avg_pool", "float32", ops.avg_pool1d(wide(1, 1, 4), 2)),
    ("avg_pool", "constant padding", ops.avg_pool1d(x("n", 1, 4), 2, **PADDED)),
    ("avg_pool", SOLID, ops.avg_pool1d(x(1, 1, 4), 2, padding=2)),
    (
        "avg_pool",
        "at most one of ceil_mode and count_padding",
        ops.avg_pool1d(x(1, 1, 4), 2, ceil_mode=True, count_padding=True),
    ),
    ("global_avg_pool", "float32", ops.mean(wide(1, 2, 3), 2)),
    ("softmax", "float32", ops.softmax(wide(3))),
    ("softmax", "one axis", ops.softmax(x(2, 3), [0, 1])),
    ("layer_norm", "float32", ops.layer_norm(wide(2, 3), wide(3), wide(3))),
    ("layer_norm", "a scale and a bias of the row's shape", ops.layer_norm(x(2, 3))),
    ("batch_norm", "float32", ops.batch_norm(wide(2, 3), *statistics(3, "float64"))),
]


def test_the_cases_cover_the_table():
    assert {f"dnnl.{name}" for name, _ in MATCHES} == {entry.name for entry in TABLE}
    assert {(f"dnnl.{name}", need) for name, need, _ in DECLINES} == every_reason(TABLE)


@pytest.mark.parametrize(("name", "need", "result"), DECLINES)
def test_declines(name, need, result):
    assert declined(TABLE, result) == [(f"dnnl.{name}", need)]


@needs("dnnl")
@pytest.mark.parametrize(("name", "result"), MATCHES)
def test_matches_and_runs(name, result):
    function = function_of(result)
    assert composites(TABLE, passes.get("FoldConstant")(function).main.result) == [f"dnnl.{name}"]
    model = onefold.compile(function, offload="dnnl", opt_level=0, threads=2)
    assert [backend for backend, _ in launches(model)] == ["dnnl"]
    for n in 2, 3, 2:
        inputs = inputs_for(function, n=n)
        assert_agree(model(*inputs), ir.evaluate(function, *inputs))


@needs("dnnl")
def test_layouts_and_residuals_pass_through_a_region(tmp_path):
    stem = ops.max_pool2d(ops.relu(conv(x("n", 3, "h", 8), 20)), 2)
    first = residual_block(stem)
    second = residual_block(residual_block(first))
    features = ops.batch_norm(conv(second, 20) + first, *statistics(20))
    function = function_of(
        ops.softmax(ops.mean(features, [2, 3]) @ weights(20, 5) / 1e7), stem, features @ weights(4, 2)
    )
    model = onefold.compile(function, offload="dnnl", threads=2)
    assert [backend for backend, _ in launches(model)] == ["dnnl", "cpu", "dnnl"]
    plain = onefold.compile(function)
    for n, h in (1, 8), (0, 8), (3, 6):
        inputs = inputs_for(function, n=n, h=h)
        assert_agree(model(*inputs), plain(*inputs))
    assert_agree(run_in_new_process(model, inputs, tmp_path), plain(*inputs))


@needs("dnnl")
def test_a_list_of_operators_serves_too():
    function = function_of(ops.exp(ops.softmax(x(2, 3) @ weights(3, 3))))
    model = onefold.compile(passes.get("PartitionGraph")(passes.AnnotateTarget("dnnl")(function)))
    assert launches(model) == [("dnnl", ["matmul", "softmax"]), ("cpu", ["exp"])]
    inputs = inputs_for(function)
    assert_agree(model(*inputs), ir.evaluate(function, *inputs))
    with pytest.raises(onefold.Unsupported, match=r"region 'dnnl_0': .* cannot compute operator exp"):
        onefold.compile(passes.get("PartitionGraph")(passes.AnnotateTarget("dnnl", ["exp"])(function)))


@needs("dnnl")
def test_one_pool_of_threads_serves_both_and_survives_a_fork():
    code = """
import os, pathlib, numpy as np, onefold
from onefold import ir, ops
def threads():
    return [path.read_text().strip() for path in pathlib.Path("/proc/self/task").glob("*/comm")]
x = ir.parameter("x", [256, 256])
y = ops.sin(x @ np.eye(256, dtype="float32"))
model = onefold.compile(ir.Function([x], y), offload="dnnl", threads=2)
data = np.random.default_rng(0).random((256, 256), "float32")
assert np.allclose(model(data)[0], np.sin(data), atol=1e-6)
assert "onefold-worker" not in threads(), threads()
if (child := os.fork()) == 0:
    os._exit(int(not np.allclose(model(data)[0], np.sin(data), atol=1e-6)))
print(os.waitpid(child, 0)[1], np.allclose(model(data)[0], np.sin(data), atol=1e-6))
"""
    assert python(code) == "0 True"
