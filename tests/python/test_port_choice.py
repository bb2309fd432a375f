"""Choosing a model's outputs, and turning its initializers into inputs."""

import numpy as np
import onnx
import pytest

import onefold
from onnx_text import f32, parse

X, W, B = f32([-1, 2]), f32([3, 4]), f32([10, 20])
GRAPH = "(float[2] x) => (y) { m = Mul(x, w) r = Relu(m) y = Add(r, b) }"
MODEL = parse(GRAPH, w=W, b=B)
UNSUPPORTED = parse(GRAPH.replace("Add", "local.Unheard"), w=W, b=B)


@pytest.mark.parametrize("opt_level", [0, 3])
def test_any_value_can_be_an_output(opt_level):
    results = onefold.compile(MODEL, outputs=["y", "m", "x", "w"], opt_level=opt_level).run({"x": X})
    found = [(name, value.tolist()) for name, value in results.items()]
    assert found == [("y", [10, 28]), ("m", [-3, 8]), ("x", [-1, 2]), ("w", [3, 4])]


def test_nodes_that_are_not_needed_are_not_read():
    assert onefold.ir.evaluate(onefold.ir.from_onnx(UNSUPPORTED, outputs=["r"]), X)[0].tolist() == [0, 8]


def test_what_a_branch_reads_is_needed():
    branches = "then_branch = t () => (a) { a = Neg(m) }, else_branch = e () => (b) { b = Abs(m) }"
    model = parse(f"(float[2] x, bool c) => (y) {{ m = Relu(x) i = If <{branches}> (c) y = Exp(i) }}")
    assert onefold.compile(model, outputs=["i"])(X, True)[0].tolist() == [0, -2]


def test_overridden_initializers_follow_the_inputs():
    model = onefold.compile(MODEL, override_initializers=["b", "w"])
    assert [(port.name, port.shape) for port in model.inputs] == [("x", (2,)), ("b", (2,)), ("w", (2,))]
    assert model(X, f32([1, 1]), f32([-5, 5]))[0].tolist() == [6, 11]


def test_an_overridden_initializer_keeps_its_declared_sizes():
    model = parse("(float[n] w) => (y) { y = Neg(w) }", w=W)
    assert onefold.compile(model, override_initializers=["w"])(f32([1, 2, 3]))[0].tolist() == [-1, -2, -3]


def test_the_cache_tells_the_choices_apart():
    for _ in range(2):
        assert onefold.compile(MODEL)(X)[0].tolist() == [10, 28]
        assert onefold.compile(MODEL, outputs=["w"])(X)[0].tolist() == [3, 4]
        assert onefold.compile(MODEL, override_initializers=["w"])(X, -W)[0].tolist() == [13, 20]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"outputs": ["q"]}, "output 'q'"),
        ({"outputs": [""]}, "output ''"),
        ({"outputs": []}, "outputs is empty"),
        ({"outputs": ["m", "m"]}, "'m' is asked for twice"),
        ({"outputs": [1]}, "a name in outputs"),
        ({"override_initializers": ["x"]}, "no initializer 'x'"),
        ({"override_initializers": ["w", "w"]}, "'w' is asked for twice"),
    ],
)
def test_wrong_names(options, cause):
    with pytest.raises(onefold.InvalidInput, match=cause):
        onefold.compile(MODEL, **options)


def test_only_onnx_has_the_names():
    module = onefold.ir.from_onnx(MODEL)
    for source in (module, str(module).encode()):
        with pytest.raises(onefold.InvalidInput, match="only in an ONNX model"):
            onefold.compile(source, outputs=["y"])


def test_the_command(cli):
    onnx.save(UNSUPPORTED, "m.onnx")
    flags = ["--outputs", "r,m", "--override-initializer", "w"]
    assert not cli.json("check", "m.onnx", status=1)["ok"]
    assert cli.json("check", "m.onnx", *flags)["ok"]
    cli("compile", "m.onnx", "-o", "m.fold", *flags)
    options = cli.json("info", "m.fold")["options"]
    assert (options["outputs"], options["override_initializers"]) == (["r", "m"], ["w"])
    np.savez("in.npz", x=X, w=-W)
    cli("run", "m.fold", "--inputs", "in.npz", "-o", "out.npz")
    assert {name: value.tolist() for name, value in np.load("out.npz").items()} == {"r": [3, 0], "m": [3, -8]}
    assert "already compiled" in cli.refusal("run", "m.fold", "--random", "--outputs", "r")
    assert "--outputs" in cli.refusal("bench", "m.onnx", "--against", "onnxruntime", *flags)
