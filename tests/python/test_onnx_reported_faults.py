"""Tiny graphs that other engines got wrong. Each stands for a kind of fault."""

from dataclasses import dataclass, field

import numpy as np
import pytest

from onnx_text import assert_agrees, build, f32, parse, random_inputs, seeded

INF, NAN = np.inf, np.nan
SQUARE = f32([[1, 2], [3, 4]])
ANGLES = np.float16([4.164, 3.107, 6.293, 4.184, 5.94, 4.6, 5.547])
EYE = np.eye(2, dtype=np.float32)


def iota(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


@dataclass
class Case:
    """With no inputs and outputs, the inputs are seeded and ONNX Runtime, unoptimised, gives the outputs."""

    opset: int
    graph: str
    constants: dict = field(default_factory=dict)
    inputs: list = field(default_factory=list)
    outputs: list = field(default_factory=list)


CASES = {
    "identity transpose": Case(
        17,
        "(float[2,2] x) => (y) { t = Transpose<perm=[0,1]>(x) m = MatMul(t, w) y = Add(m, b) }",
        {"w": EYE, "b": f32([10, 20])},
        [SQUARE],
        [[[11, 22], [13, 24]]],
    ),
    "transposed bias of gemm": Case(
        14,
        "(float[2,2] a, float[2,2] b, float[2,2] c) => (y) { t = Transpose(c) y = Gemm(a, b, t) }",
        {},
        [SQUARE, EYE, SQUARE],
        [[[2, 5], [5, 8]]],
    ),
    "add widens a product": Case(
        13, "(float[3,3] a, float[3,1] b, float[1,4] c) => (y) { m = MatMul(a, b) y = Add(m, c) }"
    ),
    "times one raises the rank": Case(
        14,
        "(float x) => (y) { m = Mul(x, one) y = MatMul(m, w) }",
        {"one": f32([1]), "w": np.ones((1, 64), np.float32)},
        [f32(3)],
        [[3] * 64],
    ),
    "sibling products with vectors": Case(
        17,
        "(float[8,16] x) => (y) { p = MatMul(x, a) q = MatMul(x, b) y = Add(p, q) }",
        {"a": seeded(16), "b": seeded(16, seed=1)},
    ),
    "batch norm after gemm with beta": Case(
        15,
        """(float[2,2] x) => (y) {
            g = Gemm<beta=2.0>(x, w, ones)
            y = BatchNormalization<epsilon=0.0>(g, scale, ones, zeros, ones) }""",
        {"w": EYE, "ones": f32([1, 1]), "zeros": f32([0, 0]), "scale": f32([2, 2])},
        [SQUARE],
        [[[7, 9], [11, 13]]],
    ),
    "residual of a grouped convolution": Case(
        13,
        "(float[1,136,28,28] x) => (y) { c = Conv<group=4>(x, w, b) y = Add(c, r) }",
        {"w": seeded(136, 34, 1, 1), "b": seeded(136), "r": seeded(1, 136, 28, 28, seed=9)},
    ),
    "shared weight and a fused output": Case(
        15,
        """(float[1,2,4,4] x, float[1,2,4,4] x2) => (y, z, u, c) {
            c = Conv(x, w) y = BatchNormalization(c, p, q, q, v) u = Relu(c)
            d = Conv(x2, w) z = BatchNormalization(d, q, p, p, v) }""",
        {"w": seeded(3, 2, 3, 3), "p": seeded(3), "q": seeded(3, seed=1), "v": f32([1, 2, 3])},
    ),
    "one-element operand after a convolution": Case(
        13,
        "(float[1,16,6,6] x) => (y) { c = Conv(x, w, b) r = Relu(c) y = Mul(k, r) }",
        {"w": seeded(16, 16, 3, 3), "b": seeded(16), "k": f32([0.1])},
    ),
    "height and width swapped between convolutions": Case(
        13,
        "(float[1,1,24,48] x) => (y) { c = Conv(x, w) t = Transpose<perm=[0,1,3,2]>(c) y = Conv(t, w) }",
        {"w": f32([[[[2]]]])},
    ),
    "channel axis squeezed away": Case(
        13,
        "(float[2,2,1,1] x) => (y) { c = Conv<strides=[2,2], pads=[3,3,3,3]>(x, w) y = Squeeze(c, axes) }",
        {"w": seeded(1, 2, 3, 1), "axes": [1]},
    ),
    "channel axis reduced away": Case(
        13,
        "(float[2,2,4,4] x) => (y) { c = Conv(x, w) y = ArgMin<axis=1, keepdims=0>(c) }",
        {"w": seeded(3, 2, 3, 1)},
    ),
    "pad before average pool": Case(
        19,
        """(float[1,1,2] x) => (y, z) {
            p = Pad(x, pads) y = AveragePool<kernel_shape=[2]>(p)
            z = AveragePool<kernel_shape=[2], pads=[1,1]>(p) }""",
        {"pads": [0, 0, 1, 0, 0, 1]},
        [f32([[[2, 4]]])],
        [[[[1, 3, 2]]], [[[0, 1, 3, 2, 0]]]],
    ),
    "transposes around resize": Case(
        13,
        """(float[1,4,5,3] x) => (y) {
            t = Transpose<perm=[0,3,1,2]>(x) r = Resize<mode="linear">(t, , scales)
            y = Transpose<perm=[0,2,3,1]>(r) }""",
        {"scales": f32([1, 1, 2, 2])},
    ),
    "cast between transposes": Case(
        19,
        """(float16[1,1,3,4] x) => (y) {
            t = Transpose<perm=[0,1,3,2]>(x) c = Cast<to=1>(t) y = Transpose<perm=[0,2,1,3]>(c) }""",
    ),
    "lossy casts": Case(
        13,
        """(float[4] a, int64[1] b, float[2] c) => (x, y, z) {
            p = Cast<to=6>(a) x = Cast<to=9>(p) q = Cast<to=9>(b) y = Cast<to=6>(q)
            r = Cast<to=10>(c) z = Cast<to=1>(r) }""",
        {},
        [f32([-0.2, 0, 0.9, 1.5]), np.array([-1]), f32([1e-12, 123456.7])],
        [[0, 0, 0, 1], [1], [0, INF]],
    ),
    "relu and clip of float64": Case(
        14,
        "(double[3] x) => (y) { r = Relu(x) y = Clip(r, low, high) }",
        {"low": -1.0, "high": 1.0},
        [np.array([-2, 0.5, 3])],
        [[0, 0.5, 1]],
    ),
    "crossed bounds": Case(
        13,
        "(float[3] x) => (y, z) { a = Max(x, five) y = Min(a, two) b = Min(x, two) z = Max(b, five) }",
        {"two": f32(2), "five": f32(5)},
        [f32([0, 3, 9])],
        [[2, 2, 2], [5, 5, 5]],
    ),
    "float16 rounds after each node": Case(
        14,
        "(float16[1,7] x) => (y, z) { c = Cos(x) y = Squeeze(c, axes) s = Squeeze(c, axes) z = Floor(s) }",
        {"axes": [0]},
        [ANGLES[None]],
        [np.cos(ANGLES, dtype=np.float64), [-1, -1, 1, -1, 0, -1, 0]],
    ),
    "folded mod": Case(
        13,
        "() => (y, z) { y = Mod(a, b) z = Mod<fmod=1>(c, d) }",
        {"a": -5, "b": 3, "c": f32(-5.5), "d": f32(3)},
        [],
        [1, -2.5],
    ),
    "folded division of a size": Case(
        13,
        "(float[386] x) => (y) { s = Shape(x) g = Gather(s, zero) e = Div(g, three) y = Slice(x, zero, e) }",
        {"zero": [0], "three": [3]},
        [iota(386)],
        [iota(128)],
    ),
    "a removed no-op is named in a subgraph": Case(
        17,
        """(float[2] x, bool flag) => (y) {
            c = Cast<to=1>(x)
            y = If(flag) <then_branch = a() => (t) { t = Neg(c) },
                          else_branch = b() => (t) { t = Abs(c) }> }""",
        {},
        [f32([1, -2]), np.array(True)],
        [[-1, 2]],
    ),
    "layer norm without keepdims": Case(
        13,
        """(float[2,2] x) => (y) {
            m = ReduceMean<axes=[-1], keepdims=0>(x) c = Sub(x, m) p = Pow(c, two)
            v = ReduceMean<axes=[-1], keepdims=0>(p) e = Add(v, epsilon) r = Sqrt(e) n = Div(c, r)
            s = Mul(n, scale) y = Add(s, bias) }""",
        {"two": f32(2), "epsilon": f32(1e-5), "scale": f32([1, 2]), "bias": f32([1, 1])},
        [f32([[1, 2], [3, 8]])],
        [[[0.8, -2.3955], [1.6, 3.4254]]],
    ),
    "attention with infinite masks": Case(
        13,
        """(float[3,2] q, float[2,2] k, float[3,2] mask, float[2,2] v) => (y) {
            s = MatMul(q, k) m = Add(s, mask) w = Softmax<axis=-1>(m) y = MatMul(w, v) }""",
        {},
        [seeded(3, 2), seeded(2, 2), f32([[0, -INF], [-INF, 0], [-INF, -INF]]), SQUARE],
        [[[1, 2], [3, 4], [NAN, NAN]]],
    ),
    "overhang of ceil_mode": Case(
        19,
        """(float[1,1,5] x) => (y) {
            y = AveragePool<kernel_shape=[2], strides=[2], ceil_mode=1, count_include_pad=1>(x) }""",
        {},
        [iota(1, 1, 5) + 1],
        [[[[1.5, 3.5, 5]]]],
    ),
    "automatic padding in the divisor": Case(
        19,
        """(float[1,1,6,2] x) => (y) {
            y = AveragePool<kernel_shape=[5,1], auto_pad="SAME_LOWER", count_include_pad=1>(x) }""",
        {},
        [iota(1, 1, 6, 2)],
        [[[[[1.2, 1.8], [2.4, 3.2], [4, 5], [6, 7], [5.6, 6.4], [4.8, 5.4]]]]],
    ),
    "automatic padding of a transposed convolution": Case(
        11,
        """(float[1,1,2] x) => (y, z) {
            y = ConvTranspose<strides=[2], auto_pad="SAME_UPPER">(x, w)
            z = ConvTranspose<strides=[2], auto_pad="SAME_LOWER">(x, w) }""",
        {"w": f32([[[1, 10, 100]]])},
        [f32([[[1, 2]]])],
        [[[[1, 10, 102, 20]]], [[[10, 102, 20, 200]]]],
    ),
    "exact tie in resize": Case(
        13,
        '(float[1,1,1,20] x) => (y) { y = Resize<nearest_mode="round_prefer_ceil">(x, , , sizes) }',
        {"sizes": [1, 1, 1, 6]},
        [iota(1, 1, 1, 20)],
        [[[[[1, 5, 8, 11, 15, 18]]]]],
    ),
    "old softmax": Case(
        11,
        "(float[1,3,4] x) => (y) { y = Softmax(x) }",
        {},
        [iota(1, 3, 4) * 0],
        [np.full((1, 3, 4), 1 / 12)],
    ),
    "negative indices": Case(
        13,
        """(float[5] a, int64[3] i, float[3,4] b, int64[2,2] j) => (y, z) {
            y = Gather(a, i) z = GatherND(b, j) }""",
        {},
        [iota(5) + 1, np.array([-1, -3, 0]), iota(3, 4), np.array([[-1, -1], [0, -2]])],
        [[5, 3, 1], [11, 2]],
    ),
    "integer division": Case(
        18,
        "(int64[3] a, int64[3] b) => (y) { y = Div(a, b) }",
        {},
        [np.array([2**31 - 1, 2**40, -7]), np.array([11, 11, 2])],
        [[195225786, 99955602525, -3]],
    ),
    "integer mod": Case(
        18,
        "(int64[3] a, int64[3] b) => (y) { y = Mod(a, b) }",
        {},
        [np.array([1234567890, 7, -7]), np.array([13, -3, 3])],
        [[10, -2, 2]],
    ),
    "uint8 wraps": Case(
        14,
        "(uint8[4] a, uint8[4] b) => (y) { y = Mul(a, b) }",
        {},
        [np.uint8([200, 100, 50, 10]), np.uint8([200, 3, 6, 30])],
        [[64, 44, 44, 44]],
    ),
    "maximum keeps NaN": Case(
        14,
        """(float[1,1,1,3] x) => (a, b, c, d) {
            a = Relu(x) b = Max(x, zero) c = Max(zero, x) v = Conv(x, w) d = Relu(v) }""",
        {"zero": f32(0), "w": f32([[[[1]]]])},
        [f32([[[[NAN, 1, -2]]]])],
        [[[[[NAN, 1, 0]]]]] * 4,
    ),
    "empty contraction": Case(
        13,
        """(float[2,0] a, float[0,2] b) => (x, y, z) {
            x = MatMul(a, b) y = Gemm(a, b, c) z = ReduceSum<keepdims=0>(a, axes) }""",
        {"c": f32([1, 2]), "axes": [1]},
        [seeded(2, 0), seeded(0, 2)],
        [[[0, 0], [0, 0]], [[1, 2], [1, 2]], [0, 0]],
    ),
    "ties round to even": Case(
        13, "(float[4] x) => (y) { y = Round(x) }", {}, [f32([0.5, 1.5, 2.5, -2.5])], [[0, 2, 2, -2]]
    ),
    "quantised ties round to even": Case(
        13,
        """(float[4] a, float[3] b) => (x, y, s, z) {
            x = QuantizeLinear(a, half, zero) y, s, z = DynamicQuantizeLinear(b) }""",
        {"half": f32(0.5), "zero": np.uint8(0)},
        [f32([0.25, 0.75, 1.25, 1.75]), f32([-127, 128, 0.5])],
        [[0, 2, 2, 4], [0, 255, 127], 1, 127],
    ),
    "variance around a large mean": Case(
        17,
        "(float[1,4] x) => (y) { y = LayerNormalization(x, scale, bias) }",
        {"scale": f32([1] * 4), "bias": f32([0] * 4)},
        [iota(1, 4) + 40000],
        [[[-1.3416, -0.4472, 0.4472, 1.3416]]],
    ),
    "exp would overflow": Case(
        13,
        "(float[2,3] x) => (y, z) { y = ReduceLogSumExp<axes=[1], keepdims=0>(x) z = Softplus(y) }",
        {},
        [f32([[100, 88, 50], [200, -10, 1]])],
        [[100, 200], [100, 200]],
    ),
    "a constant and an input as outputs": Case(
        18, "(float x) => (k, x) { k = Constant<value_float=0.0>() }", {}, [f32(2.3)], [0, 2.3]
    ),
    "repeated outputs": Case(
        18,
        "(float[2] x) => (y, y, z, w) { y = Relu(x) z = Neg(y) }",
        {"w": f32([7])},
        [f32([-1, 2])],
        [[0, 2], [0, 2], [-0.0, -2], [7]],
    ),
    "a loop's input hides an outer name": Case(
        17,
        """(float[1] x, float[1] v) => (y) {
            y = Loop(three, yes, v) <body = b(int64 i, bool go, float[1] x) => (bool on, float[1] z) {
                on = Identity(go) z = Add(x, x) }> }""",
        {"three": 3, "yes": True},
        [f32([100]), f32([1])],
        [[8]],
    ),
    "one tensor many times": Case(
        13, "(float[2] x) => (y) { y = Sum(x, x, x, x, x) }", {}, [f32([1, -2])], [[5, -10]]
    ),
}


@pytest.mark.parametrize("opt_level", [0, 3])
@pytest.mark.parametrize("name", CASES)
def test_case(name, opt_level):
    case = CASES[name]
    model = parse(case.graph, case.opset, **case.constants)
    compiled = build(model, opt_level=opt_level)
    if not case.outputs:
        assert_agrees(model, compiled, random_inputs(model))
        return
    for found, wanted in zip(compiled(*case.inputs), case.outputs, strict=True):
        tolerance = 1e-4 if found.dtype.kind == "f" else 0
        np.testing.assert_allclose(found, np.asarray(wanted, found.dtype), rtol=tolerance, strict=True)


@pytest.mark.parametrize("opt_level", [0, 3])
def test_an_empty_contraction_overwrites_rubbish(opt_level):
    case = CASES["empty contraction"]
    out = {name: np.full(np.shape(y), NAN, np.float32) for name, y in zip("xyz", case.outputs, strict=True)}
    build(parse(case.graph, case.opset, **case.constants), opt_level=opt_level)(*case.inputs, out=out)
    assert [buffer.tolist() for buffer in out.values()] == case.outputs
