"""onefold.ops and the operators of values, against NumPy; and users' own operators."""

import inspect
import operator
import runpy
from pathlib import Path

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from onnx import TensorProto, helper

import onefold
from onefold import InvalidInput, InvalidModel, Unsupported, ir, ops

RNG = np.random.default_rng(0)


def floats(*shape):
    return RNG.standard_normal(shape, "float32")


def function_for(body, arrays):
    return ir.function(*[ir.tensor_type(array.shape, array.dtype) for array in arrays])(body)


def assert_close(actual, expected):
    assert actual.shape == np.shape(expected)
    np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)


def check(body, reference, *arrays):
    (result,) = onefold.compile(function_for(body, arrays))(*arrays)
    assert_close(result, reference(*arrays))


def test_every_operator_has_a_documented_function():
    for op in ops.names():
        if op != "parameter" and "." not in op:
            assert inspect.getdoc(getattr(ops, op, None) or getattr(ops, op + "_")), op


def test_the_stub_is_current():
    script = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "ops_stub.py"))
    assert script["STUB"].read_text() == script["stub"](), "run: .venv/bin/python scripts/ops_stub.py"


ARITHMETIC = "add sub mul floordiv mod lt le gt ge"


@pytest.mark.parametrize(
    ("dtype", "names"), [("float32", ARITHMETIC + " truediv"), ("int32", ARITHMETIC + " and_ or_ xor")]
)
def test_operators_of_values_mean_what_numpys_do(dtype, names):
    a, b = np.array([[-7], [-6], [1], [6], [7]], dtype), np.array([-3, -2, 2, 3], dtype)

    def body(x, y):
        pairs = (x, y), (x, 3), (-5, y), (a, y), (x, np.int64(2))
        return [getattr(operator, name)(*pair) for name in names.split() for pair in pairs] + [
            -x,
            abs(x),
            x**2,
        ]

    for actual, expected in zip(ir.evaluate(function_for(body, [a, b]), a, b), body(a, b), strict=True):
        assert actual.dtype == (bool if expected.dtype == bool else dtype)
        assert_close(actual, expected)


def test_shifts_and_inversion():
    def body(x):
        return (~x << 2) + (x >> 1) + (1 << x) + (64 >> x)

    check(body, body, np.arange(5))


def test_nothing_is_converted_silently():
    whole, real = ir.parameter("whole", [2], "uint8"), ir.parameter("real", [2])
    for number in 0.5, 256, -1, float("nan"):
        with pytest.raises(InvalidInput, match="cannot be held in uint8"):
            whole + number
    with pytest.raises(InvalidInput, match="cast them"):
        whole / 2
    with pytest.raises(InvalidModel, match=r"add\(float32\[2\], uint8\[2\]\)"):
        real + whole
    with pytest.raises(InvalidModel, match="float64"):
        real + np.ones(2)


@pytest.mark.parametrize(("a", "b"), [((3, 4), (4, 5)), ((4,), (2, 4, 5)), ((2, 3, 4), (4,)), ((4,), (4,))])
def test_matmul(a, b):
    check(lambda x, y: x @ y, np.matmul, floats(*a), floats(*b))


@pytest.mark.parametrize("shape", [(5, 4), ("n", "m")])
def test_random_slices(shape):
    rng, x = np.random.default_rng(1), floats(5, 4)

    def item():
        bound = lambda: rng.choice([None, *range(-7, 8)])  # noqa: E731
        return (
            slice(bound(), bound(), rng.choice([None, 1, 2, -1, -3]))
            if rng.random() < 0.8
            else int(rng.integers(-4, 4))
        )

    indices = [(item(), item()) for _ in range(100)] + [(..., 1), (None, 2, ..., None), -1, ...]
    value = ir.parameter("x", shape)
    results = ir.evaluate(ir.Function([value], [value[index] for index in indices]), x)
    for index, result in zip(indices, results, strict=True):
        np.testing.assert_array_equal(result, x[index], str(index), strict=True)


AS_IN_NUMPY = {
    "reshape": lambda m, x: m.reshape(x, [-1, 2]),
    "squeeze": lambda m, x: m.squeeze(x),
    "expand_dims": lambda m, x: m.expand_dims(x, (0, -1)),
    "transpose": lambda m, x: m.transpose(m.transpose(x), [0, -1, 1]),
    "concat": lambda m, x: m.concat([x, x + 1], axis=-1),
    "stack": lambda m, x: m.stack([x, -x], axis=-2),
    "split": lambda m, x: m.split(x, 2, axis=-1)[1],
    "sum": lambda m, x: m.sum(x, axis=(-1, 0)),
    "mean": lambda m, x: m.mean(x),
    "max": lambda m, x: m.max(x, -1, keepdims=True) - m.min(x, 0) * m.prod(x, 0),
    "where": lambda m, x: m.where(m.greater(x, 0), 1, m.where(m.greater_equal(x, -1), x, -1)),
    "take": lambda m, x: m.take(x, [3, -1, 0], axis=-1),
    "clip": lambda m, x: m.clip(x, -1, 0.5),
    "broadcast_to": lambda m, x: m.broadcast_to(x, [3, 2, 4]) + m.full([4], 2, "float32"),
}


@pytest.mark.parametrize("name", AS_IN_NUMPY)
def test_numpys_spellings(name):
    check(lambda x: AS_IN_NUMPY[name](ops, x), lambda x: AS_IN_NUMPY[name](np, x), floats(3, 1, 4))


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def windows(x, size, strides, before=(0, 0), after=(0, 0)):
    padded = np.pad(x, [(0, 0), (0, 0), *zip(before, after, strict=True)])
    return sliding_window_view(padded, (size, size), (2, 3))[:, :, ::strides, ::strides]


def test_indexing_and_layers():
    x, w, b, pairs = floats(4, 3), floats(5, 3), floats(5), np.array([[0, 1], [3, -1]])
    check(lambda x: ops.gather_nd(x, pairs), lambda x: x[pairs[:, 0], pairs[:, 1]], x)
    check(lambda x: ops.gather_nd(x, pairs[:, :1]), lambda x: x[pairs[:, 0]], x)
    check(
        lambda x: ops.pad(x, [1, 0], [0, 2], 7), lambda x: np.pad(x, [(1, 0), (0, 2)], constant_values=7), x
    )
    check(lambda x: ops.view(x, [3], lambda i: [i, i]), np.diagonal, x)
    check(lambda x: x * ops.iota([3], lambda i: 2 * i, "float32"), lambda x: x * [0, 2, 4], x)
    check(lambda x: ops.softmax(ops.dense(x, w, b)), lambda x: softmax(x @ w.T + b), x)
    check(
        ops.layer_norm, lambda x: (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5), x
    )
    keep = np.tri(4, dtype=bool)
    check(
        lambda x: ops.attention(x, x, x, keep=keep),
        lambda x: softmax(np.where(keep, x @ x.T / 3**0.5, -np.inf)) @ x,
        x,
    )


@pytest.mark.parametrize(
    ("padding", "before", "after"),
    [(1, (1, 1), (1, 1)), ((0, 2), (0, 2), (0, 2)), ((0, 1, 2, 0), (0, 1), (2, 0)), ("same", (0, 1), (1, 1))],
)
def test_convolution(padding, before, after):
    w, b = floats(4, 2, 3, 3), floats(4)
    check(
        lambda x: ops.conv2d(x, w, b, strides=2, padding=padding),
        lambda x: np.einsum("nchwij,ocij->nohw", windows(x, 3, 2, before, after), w) + b[:, None, None],
        floats(1, 2, 6, 7),
    )


def test_pooling_and_upsampling():
    x = floats(1, 2, 6, 6)
    check(lambda x: ops.max_pool2d(x, 2), lambda x: windows(x, 2, 2).max((4, 5)), x)
    check(
        lambda x: ops.avg_pool2d(x, 3, strides=1, padding=1, count_padding=True),
        lambda x: windows(x, 3, 1, (1, 1), (1, 1)).mean((4, 5)),
        x,
    )
    check(lambda x: ops.upsample(x, (2, 3)), lambda x: x.repeat(2, 2).repeat(3, 3), x)
    check(lambda x: ops.flatten(x, 1), lambda x: x.reshape(1, -1), x)


def test_a_symbolic_size_is_an_operand():
    x = ir.parameter("x", ["n"])
    model = onefold.compile(ir.Function([x], ops.sum(x) / (x.shape[0] + 1)))
    assert [model(np.ones(n, "float32"))[0] for n in (1, 3)] == [0.5, 0.75]


def test_a_node_can_be_built_again_from_its_parts():
    x = ir.parameter("x", ["n", 2, 4, 4])
    function = ir.Function([x], ops.sum(ops.upsample(ops.conv2d(x, floats(2, 2, 3, 3), padding=1))[1:], -1))
    for node in function.nodes:
        assert ir.structural_equal(ops.build(node.op, *node.inputs, **node.attrs), node)


def test_a_view_cannot_leave_its_input():
    x = ir.parameter("x", [4])
    with pytest.raises(InvalidModel, match="index"):
        ops.view(x, [4], lambda i: [i + 1])
    with pytest.raises(InvalidModel, match="index"):
        ops.view(x, [4], lambda i: [3 - i]).with_inputs(ir.parameter("short", [2]))
    with pytest.raises(InvalidModel, match="index"):
        ops.view(x, ["n"], lambda i: [i])


def test_a_users_operator_is_a_node_until_it_is_compiled():
    @ops.define
    def scaled_swish(x, bias=None, *, beta=1.0):
        """x * sigmoid(beta * x) + bias."""
        y = x * ops.sigmoid(beta * x)
        return y if bias is None else y + bias

    x = floats(8)
    function = function_for(lambda x: ops.scaled_swish(scaled_swish(x, beta=2), 1), [x])
    assert [node.attrs for node in function.nodes if node.op == "scaled_swish"] == [{"beta": 2}, {"beta": 1}]
    assert ops.scaled_swish.__doc__ == "x * sigmoid(beta * x) + bias."
    assert ir.structural_equal(ir.parse(str(ir.Module(function))), ir.Module(function))

    inner = x / (1 + np.exp(-2 * x))
    expected = inner / (1 + np.exp(-inner)) + 1
    assert_close(ir.evaluate(function, x)[0], expected)
    assert_close(onefold.compile(function, opt_level=0)(x)[0], expected)
    model = onefold.compile(function)
    assert_close(model(x)[0], expected)
    assert len(model.explain()["kernels"]) == 1


def custom_model(op_type, outputs=("y",), **attrs):
    node = helper.make_node(op_type, ["x"], outputs, "custom", domain="org.example", **attrs)
    x = helper.make_tensor_value_info("x", TensorProto.FLOAT, ["n", 3])
    results = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs]
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("org.example", 1)]
    return helper.make_model(helper.make_graph([node], "g", [x], results), opset_imports=opsets)


def test_a_users_operator_serves_an_onnx_domain_with_its_attributes():
    @ops.define(name="org.example.Weigh")
    def weigh(
        x, *, weights: np.ndarray, axes: list[int], to: np.dtype, mode="sum", shift=0.0, keep=False, power=1
    ):
        total = getattr(ops, mode)(x**power * weights + shift, axes, keepdims=keep)
        return total, ops.cast(total, to)

    x = floats(4, 3)
    required = {"weights": [1.0, 2.0, 3.0], "axes": [-1], "to": TensorProto.DOUBLE}
    total, wide = onefold.compile(
        custom_model("Weigh", "ab", **required, mode="max", shift=0.5, keep=1, power=2)
    )(x)
    assert_close(total, (x**2 * [1, 2, 3] + 0.5).max(-1, keepdims=True))
    assert wide.dtype == np.float64
    assert_close(onefold.compile(custom_model("Weigh", **required))(x)[0], x @ [1, 2, 3])

    with pytest.raises(Unsupported, match=r"node 'custom'.*attribute 'unknown'"):
        onefold.compile(custom_model("Weigh", **required, unknown=1))
    with pytest.raises(InvalidModel, match=r"node 'custom'.*needs the attribute 'weights'"):
        onefold.compile(custom_model("Weigh"))


def test_a_users_operator_never_meets_the_cache():
    x = floats(2, 3)
    for factor in 2, 3:
        ops.define(lambda x: x * factor, name="org.example.Changing")  # noqa: B023
        assert_close(onefold.compile(custom_model("Changing"))(x)[0], x * factor)


def test_bad_operators_of_users():
    x, stray = ir.parameter("x", [4]), ir.parameter("stray", [4])
    with pytest.raises(InvalidInput, match="built-in"):
        ops.define(lambda x: x, name="relu")
    with pytest.raises(InvalidInput, match="put it after"):
        ops.define(lambda x, alpha=1: x, name="org.example.Bad")
    with pytest.raises(InvalidInput, match="'stray', which is not among its inputs"):
        ops.define(lambda x: x + stray, name="org.example.Bad")(x)
    with pytest.raises(InvalidInput, match="gave no value"):
        ops.define(lambda x: None, name="org.example.Bad")(x)
    with pytest.raises(ZeroDivisionError):
        ops.define(lambda x: 1 / 0, name="org.example.Bad")(x)
    with pytest.raises((RecursionError, InvalidInput)):
        ops.define(lambda x: ops.build("org.example.Bad", x), name="org.example.Bad")(x)

    shapes = iter([[4], [4], [2, 2]])  # Made, verified, expanded.
    fickle = ops.define(lambda x: ops.reshape(x, next(shapes)), name="org.example.Bad")
    with pytest.raises(InvalidInput, match="for the same inputs"):
        onefold.compile(ir.Function([x], fickle(x)))
