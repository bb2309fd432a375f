"""Axes, steps and scales that arrive at run time: one saved model serves all their values."""

import itertools
import random

import numpy as np
import pytest

import onefold
from onnx_text import assert_agrees, build, f32, parse, seeded


@pytest.fixture
def saved(tmp_path):
    def through_a_file(model):
        build(model).save(tmp_path / "model.fold")
        return onefold.load(tmp_path / "model.fold", threads=1)

    return through_a_file


def some_from_the_end(draw, axes, rank):
    return np.array([axis - rank * draw.randint(0, 1) for axis in axes])


@pytest.mark.parametrize("op", ["ReduceSum", "ReduceMean<keepdims=0>", "ReduceLogSumExp<keepdims=0>"])
@pytest.mark.parametrize("count", [1, 2, 3])
def test_reductions(saved, op, count):
    model = parse(f"(float[n,3,m] x, int64[{count}] axes) => (y) {{ y = {op}(x, axes) }}")
    compiled, draw = saved(model), random.Random(0)
    for axes in itertools.permutations(range(3), count):
        x = seeded(draw.randint(1, 40), 3, draw.randint(1, 40))
        assert_agrees(model, compiled, {"x": x, "axes": some_from_the_end(draw, axes, 3)})


def test_unsqueeze_and_squeeze(saved):
    model = parse("(float[n,3] x, int64[2] axes) => (y, z) { y = Unsqueeze(x, axes) z = Squeeze(y, axes) }")
    compiled, draw = saved(model), random.Random(0)
    for axes in itertools.permutations(range(4), 2):
        x = seeded(draw.randint(0, 3), 3)
        assert_agrees(model, compiled, {"x": x, "axes": some_from_the_end(draw, axes, 4)})


@pytest.mark.parametrize("node", ["CumSum<reverse=1>(x, axis)", 'DFT(x, "", axis)'])
def test_one_axis(saved, node):
    model = parse(f"(float[n,3,m,2] x, int64 axis) => (y) {{ y = {node} }}", 20)
    compiled = saved(model)
    for axis in (1, 2, -2, -3):
        assert_agrees(model, compiled, {"x": seeded(2, 3, 5, 2), "axis": np.array(axis)})
    with pytest.raises(onefold.InvalidInput, match="the axis must be one of"):
        compiled(seeded(2, 3, 5, 2), 4)


@pytest.mark.parametrize("rest", ["axes", "axes, steps", '"", steps'])
def test_slices(saved, rest):
    lists = "int64[2] starts, int64[2] ends, int64[2] axes, int64[2] steps"
    model = parse(f"(float[n,5,m] x, {lists}) => (y) {{ y = Slice(x, starts, ends, {rest}) }}")
    compiled, draw = saved(model), random.Random(0)
    for _ in range(200):
        x = seeded(draw.randint(0, 6), 5, draw.randint(1, 40))
        starts, ends = np.reshape(draw.choices([*range(-8, 8), -(2**63), 2**62], k=4), (2, 2))
        axes = some_from_the_end(draw, draw.sample(range(3), 2), 3)
        steps = np.array(draw.choices([-3, -1, 1, 2], k=2))
        assert_agrees(model, compiled, {"x": x, "starts": starts, "ends": ends, "axes": axes, "steps": steps})


@pytest.mark.parametrize("mode", ["constant", "reflect"])
def test_pads(saved, mode):
    model = parse(
        f'(float[4,n,5] x, int64[4] p, int64[2] axes) => (y) {{ y = Pad<mode="{mode}">(x, p, "", axes) }}'
    )
    compiled, draw = saved(model), random.Random(0)
    for axes in itertools.permutations(range(3), 2):
        pads = np.array(draw.choices(range(4), k=4))
        inputs = {"x": seeded(4, 6, 5), "p": pads, "axes": some_from_the_end(draw, axes, 3)}
        assert_agrees(model, compiled, inputs)


@pytest.mark.parametrize("method", ['mode="nearest"', 'mode="cubic"', 'mode="linear", antialias=1'])
def test_scales(saved, method):
    model = parse(f'(float[1,2,h,w] x, float[4] scales) => (y) {{ y = Resize<{method}>(x, "", scales) }}')
    compiled = saved(model)
    for scales in [(1, 1), (2, 1), (0.25, 1.75), (0.6, 0.36)]:
        x = seeded(1, 2, 13, 21)
        x[0, 0] = np.nan  # It must stay in its channel.
        assert_agrees(model, compiled, {"x": x, "scales": f32([1, 1, *scales])})


def test_a_symbolic_size_takes_any_constant_scale():
    model = parse('(float[2,n] x) => (y) { y = Resize<mode="linear">(x, "", s) }', s=f32([1, 0.7]))
    compiled = build(model)
    for size in (3, 10, 33):
        assert_agrees(model, compiled, {"x": seeded(2, size)})


@pytest.mark.parametrize(("name", "dtype"), [("float", np.float32), ("int64", np.int64)])
def test_ranges(saved, name, dtype):
    model = parse(f"({name} a, {name} b, {name} c) => (y) {{ y = Range(a, b, c) }}")
    compiled = saved(model)
    for values in itertools.product([-7, 0, 2.5], [-6, 0, 9], [-3, 1, 2.5]):
        assert_agrees(model, compiled, dict(zip("abc", (np.array(x, dtype) for x in values), strict=True)))
    with pytest.raises(onefold.InvalidInput, match="no finite length"):
        compiled(0, 5, 0)


@pytest.mark.parametrize(
    ("node", "values", "fault"),
    [
        ("ReduceMax(x, v)", [0, 3], "out of range for rank 3"),
        ("ReduceMax(x, v)", [2, -1], "an axis is repeated"),
        ("Unsqueeze(x, v)", [0, -(2**63)], "out of range for rank 5"),
        ("Squeeze(x, v)", [0, 1], "the size of a squeezed axis"),
        ('Slice(x, v, v, "", v)', [1, 0], "a step is 0"),
    ],
)
def test_bad_values_are_refused(node, values, fault):
    compiled = build(parse(f"(float[1,2,3] x, int64[2] v) => (y) {{ y = {node} }}"))
    with pytest.raises(onefold.InvalidInput, match=fault):
        compiled(seeded(1, 2, 3), np.array(values))
