"""Operators of detection, signal processing and linear algebra, at symbolic sizes and random attributes."""

import random

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

import onefold
from onefold import ir
from onnx_text import assert_agrees, build, f32, parse, seeded, unoptimised_session
from round_trips import assert_text_round_trip, exported

TRIALS = range(8)


def level(seed):
    return 0 if seed % 4 == 3 else 3


def regions(count, seed):
    corners = np.random.default_rng(seed).uniform(-4, 20, (count, 2, 2))
    return f32(np.sort(corners, 1).reshape(count, 4))


def assert_as_reference(model, compiled, inputs):
    for found, wanted in zip(
        compiled(*inputs.values()), ReferenceEvaluator(model).run(None, inputs), strict=True
    ):
        np.testing.assert_allclose(found, wanted, rtol=1e-4, atol=1e-4, strict=True)


@pytest.mark.parametrize("centered", [0, 1])
def test_non_max_suppression(centered):
    model = parse(f"""(float[b,n,4] boxes, float[b,c,n] scores, int64[1] most, float[1] iou, float[1] least)
        => (y) {{
        y = NonMaxSuppression<center_point_box={centered}>(boxes, scores, most, iou, least) }}""")
    compiled = build(model)
    for count, most in ((60, 100), (60, 3), (1, 5), (9, 0), (0, 4)):
        inputs = {"boxes": np.abs(seeded(2, count, 4)), "scores": seeded(2, 3, count).round(1)}
        inputs |= {"most": np.array([most]), "iou": f32([0.3]), "least": f32([-0.5])}
        assert_agrees(model, compiled, inputs)
        assert_agrees(exported(ir.from_onnx(model)), compiled, inputs)
    with pytest.raises(onefold.InvalidInput, match="from 0 to 1"):
        compiled.run(inputs | {"iou": f32([2])})


@pytest.mark.parametrize("attributes", ["sorted=1", "sorted=0", "axis=0", "axis=-1, sorted=0"])
def test_unique(attributes):
    model = parse(f"(float[a,b] x) => (y, i, j, n) {{ y, i, j, n = Unique<{attributes}>(x) }}")
    compiled = build(model)
    for shape in ((30, 2), (2, 30), (1, 1)):
        assert_agrees(model, compiled, {"x": seeded(*shape).round()})
    assert [y.size for y in compiled(seeded(0, 0))] == [0] * 4


@pytest.mark.parametrize("seed", TRIALS)
def test_max_pool_indices_and_unpool(seed):
    draw = random.Random(seed)
    rank = draw.randint(1, 3)
    size, strides, dilations = ([draw.randint(low, low + 1) for _ in range(rank)] for low in (2, 1, 1))
    window = f"kernel_shape={size}, strides={strides}, pads={[draw.randint(0, 1) for _ in range(2 * rank)]}"
    model = parse(f"""(float[n,2,{",".join("dhw"[:rank])}] x) => (y, i, back) {{
        y, i = MaxPool<{window}, dilations={dilations}, ceil_mode={seed // 2 % 2},
                       storage_order={seed % 2}>(x)
        shape = Shape(x) back = MaxUnpool<{window}>(y, i, shape) }}""")
    x = seeded(2, 2, *(draw.randint(5, 8) for _ in range(rank))).round()
    assert_agrees(model, build(model, opt_level=level(seed)), {"x": x})


@pytest.mark.parametrize("seed", TRIALS)
def test_roi_align(seed):
    draw = random.Random(seed)
    attributes = (
        f"output_height={draw.randint(1, 3)}, output_width={draw.randint(1, 4)}, "
        f'sampling_ratio={draw.choice([0, 0, 2])}, spatial_scale=0.5, mode="{["avg", "max"][seed % 2]}"'
    )
    graph = (
        f"(float[n,c,h,w] x, float[r,4] rois, int64[r] b) => (y) {{ y = RoiAlign<{attributes}>(x, rois, b) }}"
    )
    model = parse(graph, draw.choice([10, 16]))
    compiled = build(model, opt_level=level(seed))
    for count in (5, 0):
        assert_agrees(
            model,
            compiled,
            {"x": seeded(2, 3, 7, 9), "rois": regions(count, seed), "b": np.arange(count) % 2},
        )
    with pytest.raises(onefold.InvalidInput, match="out of range"):
        compiled(seeded(2, 3, 7, 9), regions(1, seed), np.array([2]))


def test_an_endless_region_is_refused():
    compiled = build(parse("(float[1,1,4,4] x, float[1,4] r, int64[1] b) => (y) { y = RoiAlign(x, r, b) }"))
    with pytest.raises(onefold.InvalidInput, match="samples in a bin"):
        compiled(seeded(1, 1, 4, 4), f32([[0, 0, 1e9, np.inf]]), np.array([0]))


@pytest.mark.parametrize("opt_level", [0, 3])
def test_max_roi_pool(opt_level):
    model = parse(
        """(float[n,c,h,w] x, float[r,5] rois) => (y) {
        y = MaxRoiPool<pooled_shape=[2,3], spatial_scale=0.5>(x, rois) }"""
    )
    compiled = build(model, opt_level=opt_level)
    for count in (40, 1):
        rois = f32(np.c_[np.arange(count) % 2, regions(count, 0).round()])
        assert_agrees(model, compiled, {"x": seeded(2, 3, 7, 9), "rois": rois})


@pytest.mark.parametrize("seed", range(4))
def test_deform_conv(seed):
    draw = random.Random(seed)
    groups, sets, stride, pad = 1 + seed % 2, 1 + seed // 2, draw.randint(1, 2), draw.randint(0, 1)
    window = f"group={groups}, offset_group={sets}, strides=[{stride},1], pads=[{pad},0,0,0], dilations=[1,2]"
    graph = f"""(float[n,4,h,w] x, float[n,{12 * sets},a,b] offset, float[n,{6 * sets},a,b] mask) => (y) {{
        y = DeformConv<{window}>(x, weights, offset, bias, mask) }}"""
    model = parse(graph, 19, weights=seeded(2, 4 // groups, 3, 2), bias=seeded(2))
    places = ((2 + pad) // stride + 1, 3)
    inputs = {
        "x": seeded(2, 4, 5, 5),
        "offset": 2 * seeded(2, 12 * sets, *places),
        "mask": seeded(2, 6 * sets, *places),
    }
    assert_agrees(model, build(model, opt_level=level(seed)), inputs)


def test_det():
    compiled = build(parse("(double[b,n,n] x) => (y) { y = Det(x) }", 22))
    for x in (
        seeded(3, 9, 9),
        seeded(0, 2, 2),
        seeded(2, 0, 0),
        np.ones((1, 3, 3)),
        np.eye(4)[None, [1, 2, 3, 0]],
    ):
        np.testing.assert_allclose(compiled(x.astype(float))[0], np.linalg.det(x.astype(float)), strict=True)


def parts_of(z):
    return f32(np.stack([z.real, z.imag], -1))


@pytest.mark.parametrize("length", [1, 2, 12, 13, 600, "n"])
@pytest.mark.parametrize(("inverse", "onesided"), [(0, 0), (1, 0), (0, 1), (1, 1)])
def test_dft(length, inverse, onesided):
    transform = [[np.fft.fft, np.fft.rfft], [np.fft.ifft, np.fft.irfft]][inverse][onesided]
    parts, given = 1 if onesided > inverse else 2, ", int64 n" if length == "n" else ""
    graph = f"""(float[m,3,{parts}] x{given}) => (y) {{
        y = DFT<inverse={inverse}, onesided={onesided}>(x, n, axis) }}"""
    compiled = build(parse(graph, 20, axis=0, **({} if given else {"n": length})))
    for size, n in ((5, 8), (700, 97)):
        x = seeded(size, 3, parts)
        signal = x[..., 0] + 1j * x[..., 1] if parts == 2 else x[..., 0]
        wanted = parts_of(transform(signal, n if given else length, 0))[
            ..., : 1 if inverse and onesided else 2
        ]
        (found,) = compiled(x, np.array(n)) if given else compiled(x)
        np.testing.assert_allclose(found, wanted, atol=1e-5 * np.abs(wanted).max(), strict=True)


def test_a_long_dft_of_prime_length():
    x = seeded(1, 200_003, 1)
    (found,) = build(parse("(float[1,n,1] x) => (y) { y = DFT(x) }"))(x)
    np.testing.assert_allclose(found, parts_of(np.fft.fft(x[..., 0].astype(float))), atol=1e-3)


@pytest.mark.parametrize(("length", "step", "parts"), [(400, 160, 1), (1024, 256, 1), (6, 7, 2)])
def test_stft(length, step, parts):
    graph = f"(float[b,n,{parts}] x) => (y) {{ y = STFT<onesided={2 - parts}>(x, step, window) }}"
    model = parse(graph, step=step, window=f32(np.hanning(length) / 8))
    compiled = build(model)
    assert_text_round_trip(ir.from_onnx(model))
    for size in (length, 4 * length + 5):
        assert_as_reference(model, compiled, {"x": seeded(2, size, parts)})
        assert_agrees(exported(ir.from_onnx(model)), compiled, {"x": seeded(2, size, parts)})
    with pytest.raises(onefold.InvalidInput, match="length"):
        compiled(seeded(2, length - 1, parts))


def test_mel_weight_matrix():
    model = parse(
        """(int64 m, int64 n, int64 rate, float low, float high) => (y) {
        y = MelWeightMatrix(m, n, rate, low, high) }"""
    )
    compiled = build(model)
    for bands, length, low, high in ((80, 400, 0, 8000), (128, 64, 20, 7600), (5, 1023, 300, 3400)):
        values = [np.array(bands), np.array(length), np.array(16000), f32(low), f32(high)]
        assert_agrees(model, compiled, dict(zip(["m", "n", "rate", "low", "high"], values, strict=True)))


@pytest.mark.parametrize(
    ("heads", "value_heads"), [("q_num_heads=4", 2), ("q_num_heads=2, v_num_heads=4", 4)]
)
def test_linear_attention(heads, value_heads):
    widths = {"q": 24 // value_heads, "k": 6, "v": 5 * value_heads, "decay": 3 * value_heads, "beta": 1}
    ports = ", ".join(f"float[b,t,{width}] {name}" for name, width in widths.items())
    graph = f"""({ports}) => (y, s, all) {{
        y, s, all = LinearAttention<kv_num_heads=2, {heads}>(q, k, v, "", decay, beta) }}"""
    model = parse(graph, 29)
    compiled = build(model)
    for steps in (5, 1, 0):
        inputs = {name: seeded(2, steps, width, seed=ord(name[0])) / 3 for name, width in widths.items()}
        assert_as_reference(model, compiled, inputs)


@pytest.mark.parametrize("mode", ["TF", "IDF", "TFIDF"])
def test_tf_idf(mode):
    model = parse(f"""(int64[b,n] x) => (y) {{
        y = TfIdfVectorizer<mode="{mode}", min_gram_length=1, max_gram_length=3,
        max_skip_count=2, ngram_counts=[0,2,6], ngram_indexes=[4,0,1,3,2], pool_int64s=[0,2, 1,1, 2,0, 0,1,2],
        weights=[1.0,2.0,3.0,4.0,5.0]>(x) }}""")
    compiled = build(model)
    for length in (1, 2, 20):
        assert_agrees(model, compiled, {"x": np.random.default_rng(0).integers(0, 3, (3, length))})


@pytest.mark.parametrize("channels_last", [False, True])
def test_a_transposed_convolution_is_one_operator_in_either_layout(channels_last):
    x, weights = seeded(2, 4, 5, 4), seeded(4, 3, 3, 2)
    graph = """(float[n,4,h,w] x) => (y) {
        y = ConvTranspose<strides=[2,3], pads=[1,0,0,1], output_padding=[1,2], group=2>(x, k) }"""
    model = parse(graph, k=weights)
    assert "conv2d_transpose" in str(ir.from_onnx(model))
    (wanted,) = unoptimised_session(model).run(None, {"x": x})
    if channels_last:
        x, wanted = x.transpose(0, 2, 3, 1).copy(), wanted.transpose(0, 2, 3, 1)
    port = ir.parameter("x", x.shape)
    window = {"strides": [2, 3], "pad_before": [1, 0], "pad_after": [0, 1], "output_padding": [1, 2]}
    y = onefold.ops.conv2d_transpose(port, weights, groups=2, channels_last=channels_last, **window)
    module = ir.Module(ir.Function([port], y))
    assert "ConvTranspose" in [node.op_type for node in exported(module).graph.node]
    for found in (build(module)(x), unoptimised_session(exported(module)).run(None, {"x": x})):
        np.testing.assert_allclose(found[0], wanted, atol=1e-5, strict=True)
