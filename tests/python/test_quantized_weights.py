"""Compressed weights: the forms of dequantize, the kernels that read them, and the pass that makes them."""

import numpy as np
import pytest

import onefold
from onefold import ir, ops, passes
from onnx_text import build, parse, seeded, unoptimised_session
from weight_forms import FORMS, Weights, bit_stream


def product(weights, depth, epilogue=lambda y: y):
    x = ir.parameter("x", ["n", depth])
    return ir.Function([x], epilogue(ops.matmul(x, weights, transpose_b=True)))


def whole_activations(rows, depth):
    """Rounding to int8 leaves these as they are: each 16 of them reach 127 units."""
    x = np.random.default_rng(rows).integers(-127, 127, (rows, depth), endpoint=True)
    x[:, ::16] = 127
    return np.float32(x / 64)


def assert_product(found, x, weights):
    bound = np.abs(x) @ np.abs(weights).T
    assert found.shape == bound.shape
    assert np.all(np.abs(found - np.float64(x) @ np.float64(weights).T) <= 2e-6 * bound)


def kernel_ops(model):
    return [kernel["ops"] for kernel in model.explain()["kernels"]]


@pytest.mark.parametrize("form", FORMS)
def test_forms_are_exact(form):
    weights = Weights(form, 19, 512)
    ids = ir.parameter("ids", ["n"], "int64")
    function = ir.Function([ids], ops.take(weights.graph(), ids))
    rows = np.int64([18, 0, -2, 7])
    for opt_level in (0, 3):
        (found,) = build(function, opt_level=opt_level)(rows)
        np.testing.assert_array_equal(found, weights.values[rows], strict=True)


@pytest.mark.parametrize("int8", [False, True])
@pytest.mark.parametrize("form", FORMS)
def test_products(form, int8):
    weights = Weights(form, 37, 1280)
    model = build(product(weights.graph(int8_activations=int8), 1280))
    assert len(kernel_ops(model)) == 1
    for rows in (0, 1, 2, 3, 13, 257):
        x = whole_activations(rows, 1280)
        assert_product(model(x)[0], x, weights.values)


@pytest.mark.parametrize("int8", [False, True])
@pytest.mark.parametrize(("columns", "depth"), [(1, 64), (2, 8), (16, 40), (33, 200), (2135, 40)])
@pytest.mark.parametrize("form", ["q4_0", "by row", "q6_k"])
def test_odd_sizes(form, columns, depth, int8):
    weights = Weights(form, columns, depth)
    model = build(product(weights.graph(int8_activations=int8), depth))
    for rows in (1, 5):
        x = whole_activations(rows, depth)
        assert_product(model(x)[0], x, weights.values)


@pytest.mark.parametrize("target", ["x86-64-v2", "x86-64-v3", "host"])
@pytest.mark.parametrize("bits", [4, 5, 6, 7, 8])
def test_the_largest_sums_do_not_saturate(bits, target):
    numbers = np.full((16, 64), 2**bits - 1)
    weights = ops.dequantize(bit_stream(numbers, bits), np.float32(1), bits=bits, int8_activations=True)
    model = build(product(weights, 64), target=target)
    for rows in (2, 8):
        x = np.float32([[127], [-127]] * (rows // 2)).repeat(64, axis=1)
        np.testing.assert_allclose(model(x)[0], x @ numbers.T, rtol=2e-7)


@pytest.mark.parametrize(
    ("target", "instruction"),
    [("x86-64-v3+avxvnni", "vpdpbusd"), ("x86-64-v4+avx512vnni", "vpdpbusd"), ("x86-64-v4", "vpmaddubsw")],
)
def test_other_cpus_get_their_instructions(cli, tmp_path, target, instruction):
    ir.save(ir.Module(product(Weights("q4_0", 64, 64).graph(int8_activations=True), 64)), "model.ofir")
    cli("compile", "model.ofir", "-o", "model.fold", "--target", target, "--dump-dir", "dump")
    assert instruction in next((tmp_path / "dump").glob("*.s")).read_text()


def test_activations_round_to_the_nearest_step():
    weights = Weights("q4_0", 24, 96)
    x = seeded(5, 96) * np.float32([[1], [1e-20], [1e20], [0], [1]])
    groups = np.float64(x).reshape(5, 3, 32)
    unit = np.maximum(np.abs(groups).max(axis=2, keepdims=True), 1e-99) / 127
    (found,) = build(product(weights.graph(int8_activations=True), 96))(x)
    assert_product(found, (np.round(groups / unit) * unit).reshape(5, 96), weights.values)


@pytest.mark.parametrize("int8", [False, True])
def test_a_nan_or_an_infinity_spoils_its_own_row(int8):
    x = seeded(4, 64)
    x[1, 40], x[2, 3] = np.nan, np.inf
    (found,) = build(product(Weights("q4_0", 20, 64).graph(int8_activations=int8), 64))(x)
    assert np.isfinite(found).sum(axis=1).tolist() == [20, 0, 0, 20]


def test_epilogue_and_thread_counts():
    weights, bias = Weights("q4_k", 50, 256), seeded(50)
    x, other = ir.parameter("x", ["b", "n", 256]), ir.parameter("other", ["b", "n", 50])
    y = ops.matmul(x, weights.graph(int8_activations=True), transpose_b=True) + bias
    function = ir.Function([x, other], y * ops.sigmoid(y) * other)
    models = [onefold.compile(function, threads=threads) for threads in (1, 3)]
    assert len(kernel_ops(models[0])) == 1
    inputs = whole_activations(303, 256).reshape(3, 101, 256) / 64, seeded(3, 101, 50)
    sums = np.float64(inputs[0]) @ weights.values.T + bias
    np.testing.assert_allclose(models[0](*inputs)[0], sums / (1 + np.exp(-sums)) * inputs[1], atol=2e-4)
    np.testing.assert_array_equal(models[0](*inputs)[0], models[1](*inputs)[0])


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("first", [False, True])
@pytest.mark.parametrize("constant", [False, True])
def test_any_orientation_never_stores_floats(axis, first, constant):
    numbers = np.random.default_rng(0).integers(-8, 8, (128, 128), np.int8)
    scales = seeded(*((4, 128) if axis == 0 else (128, 4)))
    values = numbers * scales.repeat(32, axis)
    x, given = ir.parameter("x", [128, "n"] if first else ["n", 128]), ir.parameter("q", [128, 128], "int8")
    weights = ops.dequantize(numbers if constant else given, scales, axis=axis, block=32)
    model = build(ir.Function([x, given], ops.matmul(weights, x) if first else ops.matmul(x, weights)))
    assert model.explain()["weight_bytes"] < 2 * numbers.size
    assert len(kernel_ops(model)) == 1 or (first and not constant)
    for rows in (1, 20):
        data = seeded(rows, 128)
        (found,) = model(data.T.copy() if first else data, numbers)
        assert_product(found.T if first else found, data, values if first else values.T)


@pytest.mark.parametrize("has_zero_points", [False, True])
@pytest.mark.parametrize("sizes", [(50, 32), ("rows", "bytes")])
def test_a_take_of_given_tables_is_one_kernel(sizes, has_zero_points):
    rng = np.random.default_rng(0)
    numbers, scales, zeros = rng.integers(0, 16, (50, 64)), seeded(50), rng.integers(0, 16, 50, np.uint8)
    tables = [ir.parameter("q", sizes, "uint8"), ir.parameter("s", sizes[:1])]
    tables += [ir.parameter("z", sizes[:1], "uint8")] * has_zero_points
    ids = ir.parameter("ids", ["b", "n"], "int64")
    function = ir.Function([*tables, ids], ops.take(ops.dequantize(*tables, bits=4), ids))
    rows = rng.integers(0, 50, (2, 3))
    wanted = np.float32(numbers - zeros[:, None] * has_zero_points) * scales[:, None]
    for options in ({}, {"pipeline": ["FuseDequantizeTake"]}):
        model = build(function, **options)
        assert kernel_ops(model) == [["dequantize", "take"]]
        (found,) = model(*[bit_stream(numbers, 4), scales, zeros][: len(tables)], rows)
        np.testing.assert_array_equal(found, wanted[rows])


def test_a_lookup_in_a_large_tied_table_needs_no_workspace():
    shapes = {"q": ([128_000, 1024], "uint8"), "s": ([128_000, 64], "float32"), "ids": ([8], "int64")}
    q, s, ids = (ir.parameter(name, *kind) for name, kind in shapes.items())
    table = ops.dequantize(q, s, np.uint8(8), axis=1, block=32, bits=4)
    function = ir.Function([q, s, ids], ops.matmul(ops.take(table, ids), table, transpose_b=True))
    assert build(function).explain()["workspace_bytes"] < 1e6
    unfused = build(function, disabled_passes=["FuseDequantizeTake", "FuseDequantizeMatmul"])
    assert unfused.explain()["workspace_bytes"] > 1e9


def test_a_bad_index_is_refused():
    ids = ir.parameter("ids", ["n"], "int64")
    model = build(ir.Function([ids], ops.take(Weights("q4_0", 5, 64).graph(), ids)))
    with pytest.raises(onefold.InvalidInput, match="out of range"):
        model(np.int64([5]))


@pytest.mark.parametrize(("level", "activations"), [(0, "float32"), (4, "int8")])
def test_matmul_n_bits_follows_its_accuracy_level(level, activations):
    node = f"com.microsoft.MatMulNBits<K=200, N=24, bits=4, block_size=64, accuracy_level={level}>"
    rng = np.random.default_rng(0)
    source = parse(
        f"(float[b,n,200] x) => (y) {{ y = {node}(x, w, s, z) }}",
        w=rng.integers(0, 256, (24, 4, 32), np.uint8),
        s=seeded(24, 4) / 64,
        z=rng.integers(0, 256, (24, 2), np.uint8),
    )
    model = build(source)
    (kernel,) = model.explain()["kernels"]
    assert f"4-bit weights times {activations}" in kernel["schedule"]
    x = whole_activations(10, 200).reshape(2, 5, 200)
    np.testing.assert_allclose(model(x)[0], unoptimised_session(source).run(None, {"x": x})[0], atol=1e-4)


def tied_model(table):
    nodes = "x = Gather(table, ids) t = Transpose(table) y = MatMul(x, t)"
    return parse(f"(int64[n] ids) => (x, y) {{ {nodes} }}", table=table)


@pytest.mark.parametrize(("quantize", "bits"), [("int4", 6), ("int8", 8)])
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_a_tied_table_is_stored_once(quantize, bits, dtype):
    table = seeded(320, 96).astype(dtype)
    model = build(tied_model(table), quantize=quantize)
    assert model.explain()["weight_bytes"] == table.size * (bits + 0.5) / 8
    rows, scores = (np.float32(result) for result in model(np.arange(320)))
    assert np.linalg.norm(rows - table) < 2.0 ** (1 - bits) * np.linalg.norm(np.float32(table))
    assert np.linalg.norm(scores - rows @ rows.T) < 0.01 * np.linalg.norm(scores)


@pytest.mark.parametrize("depth", [256, 100])
def test_int4_is_closer_than_the_usual_rounding(depth):
    weights = np.random.default_rng(0).standard_t(6, (64, 256)).astype(np.float32)
    weights[:, depth:] = 0
    source = parse(f"(float[n,{depth}] x) => (y) {{ y = MatMul(x, w) }}", w=weights[:, :depth].T)
    model = build(source, quantize="int4")
    assert model.explain()["weight_bytes"] == 64 * -(-depth // 32) * 18
    (found,) = model(np.eye(depth, dtype=np.float32))
    # As in GGUF's Q4_0, the largest weight of each block becomes -8.
    blocks = weights.reshape(-1, 32)
    unit = np.take_along_axis(blocks, np.abs(blocks).argmax(axis=1)[:, None], axis=1) / -8 + 1e-30
    usual = np.clip(np.round(blocks / unit), -8, 7) * unit
    assert np.linalg.norm(found.T - weights[:, :depth]) < np.linalg.norm(usual - blocks)


@pytest.mark.parametrize("factor", [0, 1e-25, 1e25])
def test_weights_of_any_magnitude(factor):
    weights = seeded(64, 8) * np.float32(factor)
    model = build(parse("(float[n,64] x) => (y) { y = MatMul(x, w) }", w=weights), quantize="int8")
    np.testing.assert_allclose(model(np.eye(64, dtype=np.float32))[0], weights, atol=0.02 * factor)


def test_weights_that_are_not_finite_stay_as_they_are():
    weights = seeded(64, 8)
    weights[5, 2] = np.inf
    module = ir.from_onnx(parse("(float[n,64] x) => (y) { y = MatMul(x, w) }", w=weights))
    assert ir.structural_equal(passes.get("QuantizeWeights")(module), module)


def test_branches_share_their_weights():
    first = "a () => (float[n,32] p) { p = MatMul(x, w) }"
    second = "b () => (float[n,32] q) { z = Relu(x) q = MatMul(z, w) }"
    node = f"y = If(c) <then_branch = {first}, else_branch = {second}>"
    source = parse(f"(bool c, float[n,64] x) => (float[n,32] y) {{ {node} }}", w=seeded(64, 32))
    assert build(source, quantize="int4").explain()["weight_bytes"] == 64 * 32 * 4.5 / 8


def test_the_option(cli, tmp_path):
    source = tied_model(seeded(64, 64))
    (tmp_path / "model.onnx").write_bytes(source.SerializeToString())
    options = [[], ["--quantize", "int8"], ["--quantize", "int4"]]
    sizes = [cli.json("explain", "model.onnx", *option)["weight_bytes"] for option in options]
    assert sizes[0] > sizes[1] > sizes[2]
    cli("explain", "model.onnx", "--quantize", "int3", status=2)
    with pytest.raises(onefold.InvalidInput, match="int4 or int8, not 'int3'"):
        build(source, quantize="int3")
