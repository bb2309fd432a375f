"""The back end "tensorrt". ONNX Runtime checks what it exports; only a GPU can check its runtime."""

import numpy as np
import pytest

import onefold
from offloading import (
    assert_agree,
    composites,
    declined,
    every_reason,
    exported_regions,
    function_of,
    inputs_for,
    needs,
    run_onnx,
    weights,
    x,
)
from onefold import ir, offload, ops

TABLE = offload.table("tensorrt")
UNARY = "relu sigmoid tanh exp abs negative sin cos atan ceil floor erf softmax gelu"
BINARY = "add subtract multiply divide maximum minimum"


def cases(dtype="float32", front=()):
    """By operator. `front` adds axes to those operators that take any rank."""

    def data(*shape):
        return x(*shape, dtype=dtype)

    def filters(*shape):
        return weights(*shape, dtype=dtype)

    a = data(*front, "n", 4)
    return (
        {op: getattr(ops, op)(a) for op in UNARY.split()}
        | {op: getattr(ops, op)(a, filters(4)) for op in BINARY.split()}
        | {op: getattr(ops, op)(a, -1, keepdims=True) for op in ("sum", "prod", "max", "min", "mean")}
        | {
            "log": ops.log(a),
            "sqrt": ops.sqrt(a),
            "power": a**2,
            "clip": ops.clip(a, 0, 1),
            "transpose": ops.transpose(a),
            "reshape": ops.reshape(a, [*front, 2, "n", 2]),
            "concat": ops.concat([a, a], -1),
            "split": ops.split(a, [1, 3], -1),
            "strided_slice": a[..., 1::2],
            "matmul": a @ filters(4, 3),
            "layer_norm": ops.layer_norm(a, filters(4), filters(4)),
            "bias_add": ops.bias_add(a, filters(4), axis=-1),
            "attention": ops.attention(a, a, a),
            "max_pool2d": ops.max_pool2d(data("n", 2, 4, 4), 2),
            "avg_pool2d": ops.avg_pool2d(data("n", 2, 4, 4), 3, padding=1),
            "max_pool3d": ops.max_pool3d(data("n", 2, 4, 4, 4), 2),
            "avg_pool3d": ops.avg_pool3d(data("n", 2, 4, 4, 4), 2),
            "conv1d": ops.conv1d(data("n", 2, 4), filters(3, 2, 2)),
            "conv2d": ops.conv2d(data("n", 4, 4, 2), filters(3, 2, 2, 2), channels_last=True),
            "conv3d": ops.conv3d(data("n", 2, 4, 4, 4), filters(3, 2, 2, 2, 2)),
            "conv2d_transpose": ops.conv2d_transpose(data("n", 2, 3, 3), filters(2, 3, 2, 2), strides=[2, 2]),
            "conv3d_transpose": ops.conv3d_transpose(data("n", 2, 3, 3, 3), filters(2, 3, 2, 2, 2)),
        }
    )


CASES = cases()
SPELLINGS = {
    "flatten": ("reshape", ops.flatten(x(2, 3, 4), 1)),
    "expand_dims": ("reshape", ops.expand_dims(x(2, 3), 1)),
    "squeeze": ("reshape", ops.squeeze(x(2, 1, 3))),
    "slice": ("strided_slice", x(4, 4)[1:, :2]),
    "reverse": ("strided_slice", x(4, 4)[::-1]),
    "adaptive_avg_pool2d": ("mean", ops.mean(x(1, 2, 3, 3), [2, 3], keepdims=True)),
}
MATCHES = {op: (op, result) for op, result in CASES.items()} | SPELLINGS


def declines():
    for op, result in cases("float64").items():
        yield op, "float32 or float16", result
    for op, result in cases(front=[1] * 7).items():
        if op.startswith("conv"):
            data, filters = result.inputs
            yield op, "weights of constant sizes", result.with_inputs(data, x(*filters.shape[:-1], "k"))
        elif "pool" in op:
            yield op, "no dilation", result.with_attrs(dilations=[2] * (result.ndim - 2))
        else:
            yield op, "at most 8 axes", result


DECLINES = list(declines())


def test_the_cases_cover_the_table():
    assert {f"tensorrt.{op}" for op in CASES} == {entry.name for entry in TABLE}
    assert {(f"tensorrt.{op}", need) for op, need, _ in DECLINES} == every_reason(TABLE)


@pytest.mark.parametrize(("op", "need", "result"), DECLINES)
def test_declines(op, need, result):
    assert declined(TABLE, result) == [(f"tensorrt.{op}", need)]


@pytest.mark.parametrize("name", MATCHES)
def test_matches_and_exports(name):
    op, result = MATCHES[name]
    assert composites(TABLE, result) == [f"tensorrt.{op}"]
    function = function_of(result)
    (region,) = exported_regions(offload.partition_for_tensorrt(function)).values()
    inputs = inputs_for(function, n=3)
    assert_agree(run_onnx(region, inputs), ir.evaluate(function, *inputs))


def test_parameters_are_bound_and_what_is_left_is_ours():
    data, w = ir.parameter("x", [2, 3]), ir.parameter("w", [3, 3])
    function = ir.Function([data, w], ops.tanh(ops.round(ops.relu(data @ w))))
    module = offload.partition_for_tensorrt(function, {"w": np.eye(3, dtype="float32")})
    assert [len(region.params) for region in offload.regions(module).values()] == [1, 1]
    assert [node.op for node in module.main.nodes if node.op != "global"] == ["apply", "round", "apply"]


def test_the_command_compiles_without_a_gpu_and_says_where_to_run(cli):
    ir.save(function_of(ops.relu(x(2))), "model.ofir")
    cli("compile", "model.ofir", "--offload", "tensorrt", "-o", "model.fold")
    assert [kernel["name"] for kernel in cli.json("explain", "model.fold")["kernels"]] == ["tensorrt_0"]
    assert "onefold.load" in cli.refusal("run", "model.fold", "--random")


@pytest.mark.skipif(offload.missing("tensorrt") is None, reason="TensorRT is here")
def test_a_missing_gpu_is_an_error():
    assert "tensorrt" not in offload.available()
    with pytest.raises(onefold.Unsupported, match="the back end 'tensorrt' cannot run here"):
        onefold.compile(function_of(ops.relu(x(2))), offload="tensorrt")


@needs("tensorrt")
@pytest.mark.parametrize("name", MATCHES)
def test_on_the_gpu(name, tmp_path):
    function = function_of(MATCHES[name][1])
    onefold.compile(function, offload="tensorrt", opt_level=0).save(tmp_path / "model.fold")
    for n in 2, 3, 2:  # The last comes from the cache of engines.
        inputs = inputs_for(function, n=n)
        assert_agree(onefold.load(tmp_path / "model.fold")(*inputs), ir.evaluate(function, *inputs))
