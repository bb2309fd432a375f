"""Networks with int8 activations: they run on integer kernels, and agree with ONNX Runtime."""

import numpy as np
import onnx
import pytest
from onnxruntime import quantization

from onnx_text import build, f32, parse, seeded, unoptimised_session

RESIDUAL_NETWORK = """(float[n,3,h,w] x) => (float[n,10] y) {
    a = Conv<pads=[2,2,2,2], strides=[2,2]>(x, stem, bias)  b = Relu(a)
    c = MaxPool<kernel_shape=[3,3], pads=[1,1,1,1], strides=[2,2]>(b)
    d = Conv<pads=[1,1,1,1]>(c, wide, bias)
    e = Conv<pads=[1,1,1,1], group=32>(d, depthwise, bias)  f = Relu(e)
    g = Conv(f, pointwise)  i = Add(g, c)  j = Relu(i)
    k = GlobalAveragePool(j)  l = Flatten(k)  y = Gemm<transB=1>(l, head)
}"""


def integers(dtype, *shape):
    limits = np.iinfo(dtype)
    return np.random.default_rng(shape).integers(limits.min, limits.max, shape, dtype, endpoint=True)


def integer_kernels(model):
    return [kernel for kernel in model.explain()["kernels"] if "contraction of" in kernel["schedule"]]


def assert_within_a_step(source, model, inputs, step):
    (wanted,) = unoptimised_session(source).run(None, inputs)
    (found,) = model(*inputs.values())
    assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape)
    errors = np.abs(np.float64(found) - wanted)
    assert errors.max() <= 1.001 * step
    return np.mean(errors > step / 2)


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("activations", ["QUInt8", "QInt8"])
@pytest.mark.parametrize("form", ["QDQ", "QOperator"])
def test_a_residual_network(tmp_path, form, activations, per_channel):
    shapes = {"stem": (32, 3, 5, 5), "wide": (32, 32, 3, 3), "depthwise": (32, 1, 3, 3), "head": (10, 32)}
    shapes |= {"pointwise": (32, 32, 1, 1), "bias": (32,)}
    weights = {name: seeded(*shape) / f32(np.sqrt(np.prod(shape[1:]))) for name, shape in shapes.items()}
    samples = iter([{"x": seeded(4, 3, 20, 20)}])
    quantization.quantize_static(
        parse(RESIDUAL_NETWORK, **weights),
        tmp_path / "model.onnx",
        type("Reader", (), {"get_next": lambda _: next(samples, None)})(),
        quantization.QuantFormat[form],
        per_channel=per_channel,
        reduce_range=True,  # Or ONNX Runtime's own sums saturate on some CPUs.
        activation_type=quantization.QuantType[activations],
    )
    source = onnx.load(tmp_path / "model.onnx")
    step = next(onnx.numpy_helper.to_array(x) for x in source.graph.initializer if x.name == "y_scale")
    model = build(source)
    kernels = model.explain()["kernels"]
    assert len(integer_kernels(model)) == 4
    assert len(kernels) <= 12
    assert sum("transpose" in kernel["ops"] for kernel in kernels) == 1
    for shape in [(1, 3, 20, 20), (3, 3, 9, 31)]:
        assert_within_a_step(source, model, {"x": seeded(*shape)}, step)


@pytest.mark.parametrize("activations", [np.uint8, np.int8])
@pytest.mark.parametrize("weights", [np.uint8, np.int8])
def test_integer_sums_are_exact(activations, weights):
    a, b = integers(activations, 7, 1001), integers(weights, 1001, 21)
    a[0], b[:, 0] = np.iinfo(activations).max, np.iinfo(weights).min
    zb = integers(weights, 21)
    kind = np.dtype(activations).name
    model = build(
        parse(f"({kind}[n,1001] a, {kind} za) => (y) {{ y = MatMulInteger(a, b, za, zb) }}", b=b, zb=zb)
    )
    assert len(integer_kernels(model)) == 1
    for za in (0, 77):
        (found,) = model(a, np.array(za, activations))
        np.testing.assert_array_equal(found, (np.int32(a) - za) @ (np.int32(b) - zb), strict=True)


@pytest.mark.parametrize("zero_point", [0, 131])
@pytest.mark.parametrize(
    "attributes", ["pads=[1,0,2,1], strides=[2,1]", "pads=[2,2,2,2], dilations=[2,1], group=2"]
)
def test_padding_stands_for_zero(zero_point, attributes):
    source = parse(
        f"(uint8[n,32,h,5] x) => (y) {{ y = ConvInteger<{attributes}>(x, w, zx, zw) }}",
        w=integers(np.uint8, 16, 16 if "group" in attributes else 32, 3, 3),
        zx=np.uint8(zero_point),
        zw=np.uint8(128),
    )
    model = build(source)
    assert len(integer_kernels(model)) == 1
    assert_within_a_step(source, model, {"x": integers(np.uint8, 2, 32, 6, 5)}, 0)


@pytest.mark.parametrize(
    "between", ["Relu(c)", "Clip(c, low, high)", "Sigmoid(c)", "Add(c, xf)", "Identity(c)"]
)
@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_requantization(between, dtype):
    nodes = f"""xf = DequantizeLinear(x, sx, zx)  wf = DequantizeLinear<axis=1>(w, sw)
        c = MatMul(xf, wf)  d = {between}  y = QuantizeLinear(d, sy, zy)"""
    source = parse(
        f"({np.dtype(dtype).name}[n,48] x) => (y) {{ {nodes} }}",
        w=integers(np.int8, 48, 48),
        sw=seeded(48) / 1000,
        sx=f32(0.02),
        sy=f32(0.011),
        zx=dtype(100),
        zy=dtype(17),
        low=f32(-0.1),
        high=f32(0.6),
    )
    model = build(source)
    assert len(integer_kernels(model)) == 1
    assert assert_within_a_step(source, model, {"x": integers(dtype, 50, 48)}, 1) < 0.002


def test_dynamic_quantization(tmp_path):
    source = parse("(float[b,n,70] x) => (float[b,n,33] y) { y = MatMul(x, w) }", w=seeded(70, 33))
    quantization.quantize_dynamic(source, tmp_path / "model.onnx", per_channel=True, reduce_range=True)
    source = onnx.load(tmp_path / "model.onnx")
    model = build(source)
    assert len(integer_kernels(model)) == 1
    for shape in [(1, 1, 70), (2, 19, 70)]:
        assert_within_a_step(source, model, {"x": seeded(*shape)}, 1e-4)
