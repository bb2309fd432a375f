"""Operators that expand into gathers, masks and reductions, on symbolic sizes."""

import itertools

import numpy as np
import pytest

import onefold
from onnx_text import assert_agrees, build, parse, random_inputs, seeded

IMAGE = "(float[b,2,m,n] x) => (y)"
SCORES = "(float[b,4,m] x, int64[b,m] t) => (y)"
GRAPHS = [
    f"{SCORES} {{ y = SoftmaxCrossEntropyLoss<ignore_index=2>(x, t, weights) }}",
    f'{SCORES} {{ y = NegativeLogLikelihoodLoss<ignore_index=1, reduction="none">(x, t) }}',
    f"{IMAGE} {{ y = LpPool<kernel_shape=[3,2], strides=[2,2], p=3, ceil_mode=1, pads=[1,0,1,0]>(x) }}",
    "(float[1,2,m,n] x) => (y) { s = Shape(x) y = AffineGrid(theta, s) }",
    f"{IMAGE} {{ s = Shape<start=3>(x) k = Squeeze(s) y = HannWindow<periodic=0>(k) }}",
    "(float[m,b,n] x, int64[b] l) => (y) { k = Add(l, two) y = ReverseSequence(x, k) }",
    """(float[b,8,12] x) => (y) {
        y = Col2Im<strides=[2,1], dilations=[1,2], pads=[1,0,0,1]>(x, image, block) }""",
    *(
        f"""(float[b,2,m,n] x, float[b,n,5,2] g) => (y) {{
            y = GridSample<mode="{mode}", padding_mode="{padding}", align_corners={aligned}>(x, g) }}"""
        for mode, padding, aligned in itertools.product(
            ["linear", "nearest", "cubic"], ["zeros", "border", "reflection"], [0, 1]
        )
    ),
]


@pytest.mark.parametrize("graph", GRAPHS)
def test_agrees_at_several_sizes(graph):
    constants = {"weights": np.abs(seeded(4)), "theta": seeded(1, 2, 3), "image": [5, 5], "block": [2, 2]}
    model = parse(graph, 20, two=2, **constants)
    compiled = build(model)
    for b, m, n in [(1, 3, 2), (3, 6, 19)]:
        assert_agrees(model, compiled, random_inputs(model, b=b, m=m, n=n))


def test_a_write_past_the_cache_fails():
    compiled = build(
        parse("(float[1,4,1] c, float[1,n,1] u, int64[1] i) => (y) { y = TensorScatter(c, u, i) }", 24)
    )
    cache, update = np.zeros((1, 4, 1), np.float32), np.ones((1, 2, 1), np.float32)
    assert compiled(cache, update, np.int64([2]))[0].ravel().tolist() == [0, 0, 1, 1]
    with pytest.raises(onefold.InvalidInput, match="out of range"):
        compiled(cache, update, np.int64([3]))


@pytest.mark.parametrize("opt_level", [0, 3])
@pytest.mark.parametrize("attributes", ["scale=0.5", "softcap=9.0"])
def test_attention_zeroes_masked_rows_and_keeps_nan(opt_level, attributes):
    ports = "float[1,2,n,4] q, float[1,2,m,4] k, float[1,2,m,4] v, bool[n,m] keep"
    model = parse(f"({ports}) => (y) {{ y = Attention<{attributes}>(q, k, v, keep) }}", 23)
    q, k, keep = seeded(1, 2, 3, 4), seeded(1, 2, 5, 4), np.ones((3, 5), bool)
    q[0, 0, 1, 2] = k[0, 1, 3, 0] = np.nan
    keep[2] = False
    (y,) = build(model, opt_level=opt_level)(q, k, np.ones_like(k), keep)
    rows = np.float32([[1, np.nan, 0], [np.nan, np.nan, 0]])
    np.testing.assert_allclose(y[0], np.repeat(rows[..., None], 4, axis=2), rtol=1e-6)
