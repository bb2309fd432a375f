"""The quantisation operators, on symbolic sizes, against ONNX Runtime and NumPy."""

import numpy as np
import pytest

import onefold
from onefold import ir
from onnx_text import assert_agrees, build, f32, parse, seeded

pytestmark = pytest.mark.parametrize("opt_level", [0, 3])


def integers(dtype, *shape):
    limits = np.iinfo(dtype)
    return np.random.default_rng(shape).integers(limits.min, limits.max, shape, dtype, endpoint=True)


def scales(*shape):
    return f32(np.abs(seeded(*shape)) / 64 + 0.01)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16, np.uint16])
@pytest.mark.parametrize(
    ("attributes", "shape"),
    [("axis=0", ()), ("axis=-1", (7,)), ("axis=1, block_size=2", (3, 4)), ("axis=0, block_size=2", (2, 7))],
)
def test_round_trip(opt_level, dtype, attributes, shape):
    nodes = f"q = QuantizeLinear<{attributes}>(x, s, z) y = DequantizeLinear<{attributes}>(q, s, z)"
    model = parse(f"(float[n,7] x) => (q, y) {{ {nodes} }}", 21, s=scales(*shape), z=integers(dtype, *shape))
    assert_agrees(model, build(model, opt_level=opt_level), {"x": seeded(3, 7) * 3})


def test_dynamic_quantisation(opt_level):
    model = parse("(float[n] x) => (y, s, z) { y, s, z = DynamicQuantizeLinear(x) }")
    compiled = build(model, opt_level=opt_level)
    for x in [seeded(1), seeded(100), np.abs(seeded(9)), -np.abs(seeded(9)), f32([0, 0])]:
        assert_agrees(model, compiled, {"x": x})


@pytest.mark.parametrize("depth", ["k", 1001])
def test_sums_are_exact_beyond_float32(opt_level, depth):
    graph = f"(uint8[n,{depth}] a, int8[{depth},5] b) => (y) {{ y = MatMulInteger(a, b, za, zb) }}"
    za, zb = np.uint8([0, 1, 200]), np.int8([127, 126, 0, -3, -128])
    a, b = integers(np.uint8, 3, 1001), integers(np.int8, 1001, 5)
    a[0], b[:, 0] = 255, -128
    (found,) = build(parse(graph, za=za, zb=zb), opt_level=opt_level)(a, b)
    np.testing.assert_array_equal(found, (a.astype(np.int32) - za[:, None]) @ (b.astype(np.int32) - zb))


@pytest.mark.parametrize(
    "node",
    [
        "ConvInteger<pads=[1,0,2,1], strides=[2,1]>(x, w, zx)",
        "QLinearConv<pads=[1,1,1,1]>(x, sx, zx, w, sw, zw, sy, zx, bias)",
        "QLinearMatMul(x, sx, zx, m, sw, zw, sy, zx)",
    ],
)
def test_products(opt_level, node):
    model = parse(
        f"(uint8[b,2,n,6] x) => (y) {{ y = {node} }}",
        w=integers(np.uint8, 4, 2, 3, 3),
        m=integers(np.uint8, 6, 4),
        bias=np.int32([-900, 0, 77, 5000]),
        sx=f32(0.02),
        sw=scales(4),
        sy=f32(0.11),
        zx=np.uint8(120),
        zw=np.uint8([131] * 4),
    )
    compiled = build(model, opt_level=opt_level)
    for batch, rows in [(1, 3), (2, 9)]:
        assert_agrees(model, compiled, {"x": integers(np.uint8, batch, 2, rows, 6)})


@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize("zero_points", ["", ", z"])
def test_packed_weights(opt_level, bits, zero_points):
    node = f"com.microsoft.MatMulNBits<K=40, N=5, bits={bits}, block_size=16>(x, w, s {zero_points})"
    model = parse(
        f"(float[b,n,40] x) => (y) {{ y = {node} }}",
        w=integers(np.uint8, 5, 3, 2 * bits),
        s=scales(5, 3),
        z=integers(np.uint8, 5, (3 * bits + 7) // 8),
    )
    assert_agrees(model, build(model, opt_level=opt_level), {"x": seeded(2, 3, 40)})


def test_weights_stay_small(opt_level, tmp_path):
    graph = "(float[n,400] x) => (y) { w = DequantizeLinear(q, s) y = MatMul(x, w) }"
    model = parse(graph, q=integers(np.int8, 400, 500), s=scales(500))
    assert "dequantize(" in str(ir.from_onnx(model))
    compiled = build(model, opt_level=opt_level)
    assert_agrees(model, compiled, {"x": seeded(3, 400) / 8})
    compiled.save(tmp_path / "model.fold")
    assert (tmp_path / "model.fold").stat().st_size < 2 * 400 * 500


def test_scales_that_do_not_fit(opt_level):
    model = parse("(int8[2,5] x) => (y) { y = DequantizeLinear<block_size=2>(x, s) }", 21, s=scales(2, 2))
    with pytest.raises(onefold.InvalidModel, match="counts of scales"):
        build(model, opt_level=opt_level)
