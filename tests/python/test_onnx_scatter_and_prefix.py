"""Scatters and running sums, at symbolic and zero sizes."""

import random

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

import onefold
from onefold import ir
from onnx_text import assert_agrees, build, f32, parse, seeded, unoptimised_session
from round_trips import assert_text_round_trip, exported

REDUCTIONS = ["none", "add", "mul", "max", "min"]


def sizes(draw, shape, stem):
    return ",".join(draw.choice([str(size), f"{stem}{axis}"]) for axis, size in enumerate(shape))


def assert_all_ways_agree(model, inputs, opt_level):
    assert_agrees(model, build(model, opt_level=opt_level), inputs)
    module = ir.from_onnx(model)
    assert_text_round_trip(module)
    assert_agrees(model, lambda *values: ir.evaluate(module, *values), inputs)
    assert_agrees(exported(module), lambda *_: unoptimised_session(model).run(None, inputs), inputs)


@pytest.mark.parametrize("seed", range(20))
def test_scatter_elements(seed):
    draw = random.Random(seed)
    shape = [draw.choice([1, 2, 5, 19]) for _ in range(draw.randint(1, 3))]
    axis = draw.randrange(-len(shape), len(shape))
    part = [draw.choice([size, size, draw.randint(0, size)]) for size in shape]
    part[axis] = draw.randint(0, 7)
    indices = np.random.default_rng(seed).integers(-shape[axis], shape[axis], part)
    own = sizes(draw, part, "k")
    model = parse(f"""(float[{sizes(draw, shape, "n")}] x, int64[{own}] i, float[{own}] u) => (y) {{
        y = ScatterElements<axis={axis}, reduction="{REDUCTIONS[seed % 5]}">(x, i, u) }}""")
    assert_all_ways_agree(model, {"x": seeded(*shape), "i": indices, "u": seeded(*part, seed=1)}, seed % 4)


@pytest.mark.parametrize("seed", range(20))
def test_scatter_nd(seed):
    draw = random.Random(seed)
    shape = [draw.choice([1, 3, 37]) for _ in range(draw.randint(1, 4))]
    depth = draw.randint(1, len(shape))
    places = [draw.randint(1, 4) for _ in range(draw.randint(0, 2))]
    numbers = np.random.default_rng(seed)
    indices = np.stack([numbers.integers(-size, size, places) for size in shape[:depth]], -1)
    updates = seeded(*places, *shape[depth:], seed=1)
    ports = f"float[{sizes(draw, shape, 'n')}] x, int64{list(indices.shape)} i"
    model = parse(f"""({ports}, float{list(updates.shape) or ""} u) => (y) {{
        y = ScatterND<reduction="{REDUCTIONS[seed % 5]}">(x, i, u) }}""")
    assert_all_ways_agree(model, {"x": seeded(*shape), "i": indices, "u": np.asarray(updates)}, seed % 4)


def test_the_last_update_wins_on_any_thread_count():
    model = parse("(float[n,w] x, int64[k,1] i, float[k,w] u) => (y) { y = ScatterND(x, i, u) }")
    x, indices, updates = seeded(3, 5000), np.array([[1], [2], [-2]]), seeded(3, 5000, seed=1)
    for threads in (1, 2):
        compiled = onefold.compile(model, threads=threads, cache=False)
        np.testing.assert_array_equal(compiled(x, indices, updates)[0], [x[0], updates[2], updates[1]])
        np.testing.assert_array_equal(compiled(x, indices[:0], updates[:0])[0], x)


@pytest.mark.parametrize("opt_level", [0, 3])
def test_an_index_out_of_range_is_refused(opt_level):
    by_tuple = parse("(float[n,3] x, int64[1,2] i, float[1] u) => (y) { y = ScatterND(x, i, u) }")
    by_axis = parse("(float[n,2] x, int64[1,2] i, float[1,2] u) => (y) { y = ScatterElements(x, i, u) }")
    for model, width, updates in ((by_tuple, 3, f32([1])), (by_axis, 2, f32([[1, 1]]))):
        compiled = build(model, opt_level=opt_level)
        for rows, index in ((2, [0, 3]), (2, [2, 0]), (2, [-3, 0]), (2, [2**62, 0]), (0, [0, 0])):
            with pytest.raises(onefold.InvalidInput, match="out of range in node"):
                compiled(seeded(rows, width), np.array([index]), updates)


@pytest.mark.parametrize(("name", "dtype"), [("int8", np.int8), ("int64", np.int64), ("uint64", np.uint64)])
def test_the_mean_of_integers_rounds_down_and_does_not_overflow(name, dtype):
    graph = f"""({name}[9] x, int64[40] i, {name}[40] u) => (y) {{
        y = ScatterElements<reduction="mean">(x, i, u) }}"""
    model, numbers, limits = parse(graph, 29), np.random.default_rng(0), np.iinfo(dtype)
    x, u = (numbers.integers(limits.min, limits.max, count, dtype) for count in (9, 40))
    inputs = {"x": x, "i": numbers.integers(0, 8, 40), "u": u}
    (wanted,) = ReferenceEvaluator(model).run(None, inputs)
    np.testing.assert_array_equal(build(model).run(inputs)["y"], wanted, strict=True)


@pytest.mark.parametrize("seed", range(16))
def test_cum_sum(seed):
    draw = random.Random(seed)
    shape = [draw.choice([0, 1, 3, 3, 21, 21]) for _ in range(draw.randint(1, 3))]
    graph = f"""(float[{sizes(draw, shape, "n")}] x) => (y) {{
        e = Exp(x) s = CumSum<exclusive={seed % 2}, reverse={seed // 2 % 2}>(e, axis) y = Add(s, x) }}"""
    model = parse(graph, axis=draw.randrange(-len(shape), len(shape)))
    assert_all_ways_agree(model, {"x": seeded(*shape)}, seed // 4)


def test_an_axis_that_comes_at_run_time():
    compiled = build(parse("(float[n,3,2] x, int32 axis) => (y) { y = CumProd(x, axis) }", 26))
    x = seeded(4, 3, 2)
    for axis in range(-3, 3):
        np.testing.assert_allclose(compiled(x, np.array(axis, np.int32))[0], np.cumprod(x, axis), rtol=1e-6)
    with pytest.raises(onefold.InvalidInput):
        compiled(x, np.array(3, np.int32))


def test_halves_accumulate_in_float32():
    compiled = build(parse("(float16[n] x) => (y) { y = CumSum(x, axis) }", axis=0))
    assert compiled(np.ones(4096, np.float16))[0][-1] == 4096


@pytest.mark.parametrize(
    ("op", "ufunc"),
    [
        ("multiply", np.multiply),
        ("minimum", np.minimum),
        ("maximum", np.maximum),
        ("log_add_exp", np.logaddexp),
    ],
)
def test_the_other_prefixes(op, ufunc):
    module = ir.parse(
        f'function main(%x: float32[n, 3]) {{ return prefix(%x, op="{op}", axis=0, reverse=true) }}'
    )
    x = f32([[1, 1000, 2], [-np.inf, np.inf, 1000], [-np.inf, np.inf, 1000], [-np.inf, 3, -5]])
    wanted = ufunc.accumulate(x[::-1])[::-1]
    session = unoptimised_session(exported(module))
    for (found,) in (build(module)(x), ir.evaluate(module, x), session.run(None, {"x": x})):
        np.testing.assert_allclose(found, wanted, rtol=1e-6)
