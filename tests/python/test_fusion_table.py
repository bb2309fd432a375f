"""The classic fusion rules, row by row: against a module built by hand, against NumPy, and through ONNX."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from onnx import helper

import onefold
from onefold import ir, ops, passes, pattern
from small_models import make_model, port, saved

IMAGE = (1, 16, 64, 64)
INDICES = np.array([[0, 1], [1, 0]])


def group(body, *arguments):
    params = [ir.parameter(f"p{i}", argument.type) for i, argument in enumerate(arguments)]
    return ir.Function(params, body, {"primitive": 1})(*arguments)


def repeated(step, count, x):
    return functools.reduce(lambda value, _: step(value), range(count), x)


def conv(x, w):
    return ops.conv2d(x, w, padding=w.shape[-1] // 2)


def pool(x):
    return ops.max_pool2d(x, 2)


def np_conv(x, w):
    size = w.shape[-1]
    padded = np.pad(x.astype(np.float64), [(0, 0), (0, 0), *[(size // 2, size // 2)] * 2])
    return np.einsum("nchwij,ocij->nohw", sliding_window_view(padded, (size, size), (2, 3)), w, optimize=True)


def np_pool_and_upsample(x):
    return x.reshape(1, 16, 32, 2, 32, 2).max((3, 5)).repeat(2, 2).repeat(2, 3)


@dataclass
class Row:
    shapes: list
    graph: Callable
    fused: Callable
    answer: Callable
    config: dict = field(default_factory=dict)
    dtype: str = "float32"

    def module(self, body):
        params = [ir.parameter(f"x{i}", shape, self.dtype) for i, shape in enumerate(self.shapes)]
        return ir.Module(ir.Function(params, body))


def add_exp_squeeze(x):
    return ops.squeeze(ops.exp(x + 1))


def shifted(x):
    y = x + 1
    return ops.left_shift(ops.squeeze(y), ops.transpose(y, [0, 1]))


def concat_and_add(pooled, x):
    return ops.concat([ops.upsample(pooled, 2), x], 1) + 1


def gates(product):
    a, b, c = ops.split(product, 3, 1)
    return ops.sigmoid(a) + ops.tanh(b) * ops.exp(c)


def np_gates(x, w):
    a, b, c = np.split(x @ w.T, 3, 1)
    return 1 / (1 + np.exp(-a)) + np.tanh(b) * np.exp(c)


def first_part(x):
    return ops.split(x, 3, 1)[0]


def residual(convolve, u, w):
    c = convolve(u, w)
    return c + (1 + c)


def convolutions(convolve, x, w1, w2, w3):
    y = residual(convolve, x + 1, w1)
    return convolve(y, w2) + convolve(y, w3)


def fused_convolutions(x, w1, w2, w3):
    y = group(functools.partial(residual, conv), group(lambda p: p + 1, x), w1)
    return group(lambda p, w, other: conv(p, w) + other, y, w2, group(conv, y, w3))


def diamond(step, x):
    return repeated(step, 5, x) + repeated(step, 5, x)


def gathered(x, indices):
    return ops.gather_nd(ops.concat([x, x], -1), indices)


def chain(step, sizes, config):
    """NumPy's sin stands for either step, since so many exps overflow."""

    def fused(x):
        for size in sizes:
            x = group(functools.partial(repeated, step, size), x)
        return x

    graph, answer = (functools.partial(repeated, f, sum(sizes)) for f in (step, np.sin))
    return Row([(10, 20)], graph, fused, answer, config)


def diamonds(step):
    one = functools.partial(diamond, step)
    return Row(
        [(10, 20)],
        functools.partial(repeated, one, 3),
        functools.partial(repeated, functools.partial(group, one), 3),
        functools.partial(repeated, functools.partial(diamond, np.sin), 3),
        {"FuseOps.max_depth": 11},
    )


def chains(step):
    return {
        f"300 of {step.__name__}": chain(step, [256, 44], {}),
        f"20 of {step.__name__}": chain(step, [10, 10], {"FuseOps.max_depth": 10}),
        f"diamonds of {step.__name__}": diamonds(step),
    }


def np_gathered(x):
    return np.concatenate([x, x], -1)[tuple(INDICES.T)]


ROWS = {
    "chain": Row([(10, 20)], add_exp_squeeze, lambda x: group(add_exp_squeeze, x), lambda x: np.exp(x + 1)),
    "views": Row(
        [(10, 20)], shifted, lambda x: group(shifted, x), lambda x: (x + 1) << (x + 1), dtype="int32"
    ),
    "tuple": Row(
        [IMAGE],
        lambda x: (ops.upsample(pool(x), 2), x),
        lambda x: (group(lambda p: ops.upsample(p, 2), group(pool, x)), x),
        lambda x: (np_pool_and_upsample(x), x),
    ),
    "concat": Row(
        [IMAGE],
        lambda x: concat_and_add(pool(x), x),
        lambda x: group(concat_and_add, group(pool, x), x),
        lambda x: np.concatenate([np_pool_and_upsample(x), x], 1) + 1,
    ),
    "gates": Row(
        [(1, 10), (30, 10)],
        lambda x, w: gates(ops.dense(x, w)),
        lambda x, w: group(gates, group(ops.dense, x, w)),
        np_gates,
    ),
    "projection": Row(
        [(1, 30), (10, 10)],
        lambda x, w: ops.dense(first_part(x), w),
        lambda x, w: group(ops.dense, group(first_part, x), w),
        lambda x, w: x[:, :10] @ w.T,
    ),
    "convolutions": Row(
        [IMAGE, (16, 16, 3, 3), (16, 16, 1, 1), (16, 16, 3, 3)],
        functools.partial(convolutions, conv),
        fused_convolutions,
        functools.partial(convolutions, np_conv),
    ),
    "stop_fusion": Row(
        [(10, 20)],
        lambda x: ops.exp(ops.stop_fusion(x + 1)),
        lambda x: group(ops.exp, group(lambda p: p + 1, x)),
        lambda x: np.exp(x + 1),
    ),
    "gather_nd": Row(
        [(10, 1)],
        lambda x: gathered(x, INDICES),
        lambda x: group(gathered, x, ir.constant(INDICES)),
        np_gathered,
    ),
    "linked gather_nd": Row(
        [(10, 1)],
        lambda x: gathered(x, INDICES),
        lambda x: group(lambda p: gathered(p, INDICES), x),
        np_gathered,
        {"FuseOps.link_params": True},
    ),
    **chains(ops.sin),
}
OVERFLOWING_ROWS = chains(ops.exp)


@pytest.mark.parametrize("name", ROWS | OVERFLOWING_ROWS)
def test_the_groups_are_those_built_by_hand(name):
    row = (ROWS | OVERFLOWING_ROWS)[name]
    with passes.PassContext(2, config=row.config):
        fused = passes.get("FuseOps")(row.module(row.graph))
    assert ir.structural_equal(fused, row.module(row.fused)), fused


@pytest.mark.parametrize("name", ROWS)
@pytest.mark.parametrize("level", [0, 2, 3])
def test_the_groups_give_numpys_answer(name, level):
    row = ROWS[name]
    random = np.random.default_rng(0)
    limit = 8 if row.dtype == "int32" else 1
    inputs = [random.uniform(0 if limit > 1 else -1, limit, shape).astype(row.dtype) for shape in row.shapes]
    model = onefold.compile(row.module(row.graph), opt_level=level, config=row.config, pipeline=["FuseOps"])
    answer = row.answer(*inputs)
    for found, wanted in zip(model(*inputs), answer if isinstance(answer, tuple) else [answer], strict=True):
        np.testing.assert_allclose(found, wanted, rtol=0, atol=1e-5 * np.abs(wanted).max())


def node(text, **attributes):
    """From "result = Op a b". The node has the name of its first result."""
    results, _, call = text.partition(" = ")
    op, *inputs = ["" if word == "-" else word for word in call.split()]
    return helper.make_node(op, inputs, results.split(), name=results.split()[0], **attributes)


def exps(prefix, count, source):
    names = [source, *[f"{prefix}{i}" for i in range(count)]]
    return [node(f"{names[i + 1]} = Exp {names[i]}") for i in range(count)]


def onnx_diamond(source, result):
    left, right = (exps(result + side, 5, source) for side in "lr")
    return [*left, *right, node(f"{result} = Add {left[-1].name} {right[-1].name}")]


def runs(nodes, sizes):
    ends = np.cumsum(sizes)
    return [" ".join(n.name for n in nodes[end - size : end]) for size, end in zip(sizes, ends, strict=True)]


POOLED = [
    node("pool = MaxPool x", kernel_shape=[2, 2], strides=[2, 2]),
    node("up = Resize pool - scales", mode="nearest"),
]
DIAMONDS = [*onnx_diamond("x", "a"), *onnx_diamond("a", "b"), *onnx_diamond("b", "c")]
PADDED = {"pads": [1, 1, 1, 1]}

# The shapes of the inputs, the nodes, the names in each group, and any flags.
ONNX_ROWS = {
    "chain": (
        {"x": [10, 1, 20]},
        [node("add = Add x one"), node("exp = Exp add"), node("squeeze = Squeeze exp")],
        ["add exp squeeze"],
    ),
    "views": (
        {"counts": [10, 20]},
        [
            node("y = Add counts unit"),
            node("squeeze = Squeeze y"),
            node("transpose = Transpose y", perm=[0, 1]),
            node("shift = BitShift squeeze transpose", direction="LEFT"),
        ],
        ["y squeeze transpose shift"],
    ),
    "tuple": ({"x": IMAGE}, POOLED, ["pool", "up"]),
    "concat": (
        {"x": IMAGE},
        [*POOLED, node("concat = Concat up x", axis=1), node("add = Add concat one")],
        ["pool", "up concat add"],
    ),
    "gates": (
        {"x": [1, 10], "w": [30, 10]},
        [
            node("dense = Gemm x w", transB=1),
            node("a b c = Split dense", axis=1),
            *map(node, ["s = Sigmoid a", "t = Tanh b", "e = Exp c", "mul = Mul t e", "add = Add s mul"]),
        ],
        ["dense", "a s t e mul add"],
    ),
    "projection": (
        {"x": [1, 30], "w": [10, 10]},
        [node("a b c = Split x", axis=1), node("dense = Gemm a w", transB=1)],
        ["a", "dense"],
    ),
    "convolutions": (
        {"x": IMAGE, "w1": [16, 16, 3, 3], "w2": [16, 16, 1, 1], "w3": [16, 16, 3, 3]},
        [
            node("u = Add x one"),
            node("c = Conv u w1", **PADDED),
            *map(node, ["more = Add one c", "y = Add c more", "small = Conv y w2"]),
            node("large = Conv y w3", **PADDED),
            node("sum = Add small large"),
        ],
        ["u", "c more y", "large", "small sum"],
    ),
    "300 exps": ({"x": [10, 20]}, exps("e", 300, "x"), runs(exps("e", 300, "x"), [256, 44])),
    "20 exps": (
        {"x": [10, 20]},
        exps("e", 20, "x"),
        runs(exps("e", 20, "x"), [10, 10]),
        "--config=FuseOps.max_depth=10",
    ),
    "diamonds": ({"x": [10, 20]}, DIAMONDS, runs(DIAMONDS, [11] * 3), "--config=FuseOps.max_depth=11"),
    "gather_nd": (
        {"x": [10, 1]},
        [node("concat = Concat x x", axis=-1), node("gather = GatherND concat indices")],
        ["concat gather"],
    ),
}


@pytest.mark.parametrize("name", ONNX_ROWS)
def test_explain_shows_the_same_groups(cli, name):
    shapes, nodes, groups, *flags = ONNX_ROWS[name]
    inputs = [port(key, "uint32" if key == "counts" else "float32", shape) for key, shape in shapes.items()]
    constants = {
        "one": np.float32(1),
        "unit": np.uint32(1),
        "scales": np.float32([1, 1, 2, 2]),
        "indices": INDICES,
    }
    outputs = [helper.make_empty_tensor_value_info(nodes[-1].name)]
    path = saved(
        make_model(nodes, inputs, outputs, {key: np.asarray(value) for key, value in constants.items()})
    )
    disabled = "EliminateCommonSubexpr,SimplifyExpr,AlterOpLayout,ConvertLayout"
    kernels = cli.json("explain", path, "-O2", "--disable-pass", disabled, *flags)["kernels"]
    assert [set(kernel["nodes"]) for kernel in kernels] == [set(names.split()) for names in groups]


@pytest.mark.parametrize("level", [0, 3])
def test_a_composite_of_several_kernels_runs(level):
    def layers(x, w):
        return ops.relu(ops.relu(x @ w) @ w) + 1

    rectified = functools.partial(pattern.call, "relu")
    inner = rectified(pattern.call("matmul", pattern.wildcard(), pattern.wildcard()))
    table = [pattern.Entry("vendor.two", rectified(pattern.call("matmul", inner, pattern.wildcard())))]
    x, w = np.random.default_rng(0).normal(size=(2, 4, 4)).astype(np.float32)
    module = ir.Module(ir.function(ir.tensor_type([ir.size("n"), 4]))(lambda rows: layers(rows, w)))
    pipeline = [passes.FuseOpsByPattern(table), *passes.default_pipeline()]
    model = onefold.compile(module, opt_level=level, pipeline=pipeline)
    assert [kernel["ops"] for kernel in model.explain()["kernels"]] == [["matmul", "relu"]] * 2 + [["add"]]
    np.testing.assert_allclose(model(x)[0], np.maximum(np.maximum(x @ w, 0) @ w, 0) + 1, rtol=1e-5)
