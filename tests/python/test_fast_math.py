"""The bounds that docs/passes.md states for --fast-math, against NumPy in float64."""

import math

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import onefold

TINY = float(np.finfo(np.float32).tiny)
erf = np.vectorize(math.erf)


def model_of(op, shape, dtype=TensorProto.FLOAT, **attributes):
    x, y = (helper.make_tensor_value_info(name, dtype, shape) for name in "xy")
    graph = helper.make_graph([helper.make_node(op, ["x"], ["y"], **attributes)], op, [x], [y])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)])


@pytest.fixture(params=["x86-64-v2", "x86-64-v3", "x86-64-v4"])
def fast(request):
    def run(op, x, **attributes):
        try:
            model = onefold.compile(model_of(op, x.shape, **attributes), fast_math=True, target=request.param)
        except onefold.Unsupported:
            pytest.skip(f"this CPU cannot run {request.param}")
        assert model.explain()["kernels"][0]["ops"] == [f"fast_{op.lower()}"]
        return model(x)[0]

    return run


@pytest.fixture(scope="module")
def sweep():
    """A thousand values at each exponent of either sign, and more wherever the functions change."""
    bits = np.arange(1 << 19, dtype=np.uint32) * np.uint32(2654435761)
    edges = np.float32([88.72284, -87.33654]).view(np.int32)[:, None] + np.arange(-50, 50, dtype=np.int32)
    parts = [
        bits.view(np.float32),
        np.linspace(-90, 90, 1 << 18, dtype=np.float32),
        edges.view(np.float32).ravel(),
    ]
    values = np.concatenate(parts)
    return values[np.isfinite(values)]


def test_exp(fast, sweep):
    found = fast("Exp", sweep)
    with np.errstate(over="ignore"):
        wanted = np.exp(sweep.astype(np.float64))
        overflows = np.isinf(wanted.astype(np.float32))
    normal = ~overflows & (wanted >= TINY)
    assert np.abs(found[normal] / wanted[normal] - 1).max() < 1e-4
    assert (found[overflows] == np.inf).all()
    assert (found[wanted < 0.9999 * TINY] == 0).all()
    np.testing.assert_array_equal(fast("Exp", np.float32([np.nan, np.inf, -np.inf])), [np.nan, np.inf, 0])


@pytest.mark.parametrize(("op", "exact"), [("Erf", erf), ("Tanh", np.tanh)])
def test_odd_functions(fast, sweep, op, exact):
    found = fast(op, sweep)
    assert np.abs(found - exact(sweep.astype(np.float64))).max() < 1e-4
    assert np.abs(found).max() == 1
    np.testing.assert_array_equal(np.signbit(found), np.signbit(sweep))
    np.testing.assert_array_equal(fast(op, np.float32([np.nan, np.inf, -np.inf, 0])), [np.nan, 1, -1, 0])


def test_sigmoid_and_gelu(fast, sweep):
    x = sweep.astype(np.float64)
    inner = math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)
    assert np.abs(fast("Sigmoid", sweep) - (1 + np.tanh(x / 2)) / 2).max() < 1e-4
    assert np.abs(fast("Gelu", sweep) - x / 2 * (1 + erf(x / math.sqrt(2)))).max() < 1e-4
    assert np.abs(fast("Gelu", sweep, approximate="tanh") - x / 2 * (1 + np.tanh(inner))).max() < 1e-4
    np.testing.assert_array_equal(fast("Sigmoid", np.float32([np.nan, np.inf, -np.inf])), [np.nan, 1, 0])


@pytest.mark.parametrize(("shape", "axis"), [((4000, 2), 1), ((64, 131), 1), ((37, 64), 0)])
def test_softmax(fast, shape, axis):
    random = np.random.default_rng(0)
    x = (random.normal(size=shape) * 10.0 ** random.integers(-2, 3, shape)).astype(np.float32)
    rows = np.moveaxis(x, axis, 1)
    rows[0, 1], rows[1, 0], rows[2, 1], rows[3], rows[4], rows[5] = (
        np.nan,
        np.inf,
        -np.inf,
        -np.inf,
        np.nan,
        3e38,
    )
    with np.errstate(invalid="ignore"):
        powers = np.exp(x.astype(np.float64) - x.max(axis, keepdims=True))
    found = fast("Softmax", x, axis=axis)
    np.testing.assert_allclose(found, powers / powers.sum(axis, keepdims=True), rtol=0, atol=1e-4)
    assert np.moveaxis(found, axis, 1)[2, 1] == 0


def test_float64_stays_exact():
    x = np.linspace(-3, 3, 50)
    model = onefold.compile(model_of("Exp", x.shape, TensorProto.DOUBLE), fast_math=True)
    np.testing.assert_allclose(model(x)[0], np.exp(x), rtol=1e-15)


def test_the_flag_works_at_any_level_and_is_recorded(cli):
    onnx.save(model_of("Tanh", [4]), "model.onnx")
    assert cli.json("explain", "model.onnx")["kernels"][0]["ops"] == ["tanh"]
    cli("compile", "model.onnx", "-O0", "--fast-math", "-o", "model.fold")
    assert cli.json("explain", "model.fold")["kernels"][0]["ops"] == ["fast_tanh"]
    assert cli.json("info", "model.fold")["options"]["fast_math"] is True
