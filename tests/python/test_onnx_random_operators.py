"""Random operators: their distributions, and when they repeat."""

import math

import numpy as np
import onnx
import pytest

import onefold
from onefold import ir
from onnx_text import build, f32, parse, unoptimised_session
from round_trips import assert_text_round_trip, exported

COUNT = 200_000
ZEROS = np.zeros(COUNT, np.float32)
PAIR = "(float[n] x) => (a, b) { a = RandomNormalLike(x) b = RandomNormalLike(x) }"


def assert_follows(sample, distribution):
    """The test of Kolmogorov and Smirnov, at a level of 1e-5."""
    ranks = np.linspace(0, 1, sample.size)
    assert np.abs(distribution(np.sort(sample.astype(float))) - ranks).max() < 2.5 / math.sqrt(sample.size)


def normal(x):
    return np.vectorize(math.erfc)(-x / math.sqrt(2)) / 2


@pytest.mark.parametrize(("code", "dtype"), [(1, np.float32), (10, np.float16), (11, np.float64)])
def test_distributions(code, dtype):
    graph = f"""(float[n] x) => (u, g) {{ u = RandomUniformLike<dtype={code}, low=-1.0, high=3.0>(x)
        g = RandomNormal<dtype={code}, mean=1.0, scale=2.0, shape=[400, 500]>() }}"""
    u, g = build(parse(graph), seed=1)(ZEROS)
    assert (u.dtype, g.dtype, g.shape) == (dtype, dtype, (400, 500))
    assert u.min() >= -1 and u.max() < 3
    assert_follows(u, lambda x: (x + 1) / 4)
    assert_follows(g.ravel(), lambda x: normal((x - 1) / 2))
    assert np.abs(np.corrcoef([u[1:], u[:-1], g.ravel()[1:], g.ravel()[:-1]]) - np.eye(4)).max() < 0.012


@pytest.mark.parametrize("opt_level", [0, 3])
def test_draws_are_neither_merged_nor_folded(opt_level):
    compiled = build(parse(PAIR), dims={"n": 8}, opt_level=opt_level)
    assert np.unique([compiled(ZEROS[:8]) for _ in range(2)]).size > 28


def test_a_seed_gives_the_same_bits_everywhere():
    first = build(parse(PAIR), seed=7)
    wanted = first(ZEROS)
    assert not np.array_equal(*wanted)
    for other in (first, onefold.compile(parse(PAIR), seed=7, threads=2, opt_level=0)):
        np.testing.assert_array_equal(other(ZEROS), wanted)
    assert not np.array_equal(onefold.compile(parse(PAIR), seed=8, threads=2, opt_level=0)(ZEROS), wanted)


def test_a_node_keeps_its_own_seed():
    model = parse("(float[n] x) => (y) { y = RandomNormalLike<seed=2.5>(x) }")
    module = ir.from_onnx(model)
    assert_text_round_trip(module)
    x = ZEROS[:50]
    np.testing.assert_array_equal(build(model, seed=1)(x), build(model)(x))
    np.testing.assert_allclose(ir.evaluate(module, x), build(model)(x), atol=1e-5)


@pytest.mark.parametrize("seed", [None, 3])
def test_each_turn_of_a_loop_draws_anew(seed):
    graph = """(int64 turns) => (y) {
        y = Loop(turns, "") <body = b (int64 i, bool c) => (bool d, float[2] r) {
        d = Identity(c) r = RandomUniform<shape=[2]>() }> }"""
    compiled = build(parse(graph), seed=seed)
    (first,), (second,) = compiled(np.array(4)), compiled(np.array(4))
    assert np.unique(first).size > 6
    assert np.array_equal(first, second) == (seed is not None)


def test_bernoulli_and_multinomial():
    graph = """(float[n] p, float[2,4] logits) => (flags, classes) {
        flags = Bernoulli<dtype=9>(p) classes = Multinomial<sample_size=50000>(logits) }"""
    logits = f32([[-np.inf, 0, math.log(3), -np.inf], [500, 500, 500, 500]])
    flags, classes = build(parse(graph), seed=0)(np.repeat(f32([0, 0.3, 1]), 50_000), logits)
    np.testing.assert_allclose(flags.reshape(3, -1).mean(1), [0, 0.3, 1], rtol=0.03)
    assert (flags.dtype, classes.dtype) == (bool, np.int32)
    shares = [np.bincount(row, minlength=4) / row.size for row in classes]
    np.testing.assert_allclose(shares, [[0, 0.25, 0.75, 0], [0.25] * 4], rtol=0.03)


def test_dropout_in_training_mode():
    compiled = build(
        parse("(float[n] x, float r, bool on) => (y, keep) { y, keep = Dropout(x, r, on) }"), seed=0
    )
    y, keep = compiled(ZEROS + 3, f32(0.25), np.array(True))
    assert abs(keep.mean() - 0.75) < 0.005
    np.testing.assert_array_equal(y, 4 * keep)
    y, keep = compiled(ZEROS + 3, f32(0.25), np.array(False))
    assert keep.all() and (y == 3).all()


def test_an_exported_model_stays_random():
    a, b = unoptimised_session(exported(ir.from_onnx(parse(PAIR)))).run(None, {"x": ZEROS})
    assert abs(a.std() - 1) < 0.02 and abs(np.corrcoef(a, b)[0, 1]) < 0.02


def test_the_commands_seed_serves_inputs_and_operators(cli):
    onnx.save(parse("(float[9] x) => (y) { r = RandomUniformLike(x) y = Add(x, r) }"), "m.onnx")

    def output(*flags):
        cli("run", "m.onnx", "--random", "-o", "out.npz", *flags)
        with np.load("out.npz") as archive:
            return archive["y"].tolist()

    assert output("--seed", "4") == output("--seed", "4") != output("--seed", "5")
    assert output() != output()


def test_verify_compares_the_same_draws():
    assert onefold.verify(parse(PAIR), {"x": ZEROS[:50]}).first_output is None
