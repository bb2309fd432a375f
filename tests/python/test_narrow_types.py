"""The types of fewer than 16 bits, judged by ml_dtypes and ONNX's reference evaluator."""

import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

import onefold
from onefold import ir
from onnx_text import build, parse, seeded
from round_trips import assert_text_round_trip

INTEGERS = ["int2", "int4", "uint2", "uint4"]
SATURATING = ["float4_e2m1fn", "float6_e2m3fn", "float6_e3m2fn"]
EIGHT_BITS = ["float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"]
NARROW = [*INTEGERS, *SATURATING, *EIGHT_BITS, "float8_e8m0fnu"]
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def code_of(name):
    return helper.np_dtype_to_tensor_dtype(np.dtype(getattr(ml_dtypes, name, name)))


def every_value(name):
    dtype = getattr(ml_dtypes, name)
    bits = (ml_dtypes.iinfo if name in INTEGERS else ml_dtypes.finfo)(dtype).bits
    return np.arange(2**bits, dtype=np.uint8).view(dtype)


def one_node(op, inputs, constants=(), **attributes):
    names = [f"x{i}" for i in range(len(inputs) + len(constants))]
    ports = [
        helper.make_tensor_value_info(name, code_of(x.dtype.name), x.shape)
        for name, x in zip(names, inputs, strict=False)
    ]
    weights = list(map(numpy_helper.from_array, constants, names[len(inputs) :]))
    node = helper.make_node(op, names, ["y"], **attributes)
    return helper.make_model(helper.make_graph([node], op, ports, [helper.ValueInfoProto(name="y")], weights))


def assert_same(found, wanted):
    assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape)
    found, wanted = found.astype(np.float64), wanted.astype(np.float64)
    np.testing.assert_array_equal(found, wanted)
    np.testing.assert_array_equal(np.signbit(found[found == 0]), np.signbit(wanted[wanted == 0]))


def assert_gives(wanted, model, *inputs):
    assert_same(build(model)(*inputs)[0], wanted)
    assert_same(ir.evaluate(ir.from_onnx(model), *inputs)[0], wanted)


def reference(model, *inputs):
    return ReferenceEvaluator(model).run(None, {f"x{i}": x for i, x in enumerate(inputs)})[0]


def near_each_step(name):
    """Each value, each tie and their neighbours, and the same for one step past the largest."""
    values = np.unique(every_value(name).astype(np.float32))
    values = values[np.isfinite(values) & (values >= 0)].astype(np.float64)
    values = np.append(values, 2 * values[-1] - values[-2])
    x = np.concatenate([values, (values[1:] + values[:-1]) / 2]).astype(np.float32)
    x = np.concatenate([x, np.nextafter(x, np.inf), np.nextafter(x, 0), [np.inf, 1e30]], dtype=np.float32)
    return np.concatenate([x, -x])


@pytest.mark.parametrize("name", NARROW)
def test_every_value_widens_exactly(name):
    x = every_value(name)
    assert_gives(x.astype(np.float32), one_node("Cast", [x], to=TensorProto.FLOAT), x)
    model = one_node("Cast", [], [x], to=TensorProto.DOUBLE)
    assert_gives(x.astype(np.float64), model)
    assert_text_round_trip(ir.from_onnx(one_node("Identity", [], [x[-8:]])))


@pytest.mark.parametrize(
    ("name", "saturate"),
    [*((name, 1) for name in SATURATING + EIGHT_BITS), *((name, 0) for name in EIGHT_BITS)],
)
def test_floats_round_to_nearest_even(name, saturate):
    x = np.append(near_each_step(name), np.float32([np.nan] * (name in EIGHT_BITS)))
    wanted = reference(one_node("Cast", [x], to=code_of(name), saturate=saturate), x)
    for source in (x, x.astype(np.float64)):
        assert_gives(wanted, one_node("Cast", [source], to=code_of(name), saturate=saturate), source)


@pytest.mark.parametrize("mode", ["up", "down", "nearest"])
def test_powers_of_two(mode):
    x = near_each_step("float8_e8m0fnu")
    x = np.append(x[np.isfinite(x) & (x >= 0)], np.float32(np.nan))
    model = one_node("Cast", [x], to=TensorProto.FLOAT8E8M0, round_mode=mode)
    assert_gives(reference(model, x), model, x)
    # By the table in ONNX's text, from which its reference evaluator departs.
    x = np.float32([0, 2**-128, 2**-127, 2**127, np.inf])
    for saturate, bits in enumerate([[255, 255, 0, 254, 255], [0, 0, 0, 254, 254]]):
        model = one_node("Cast", [x], to=TensorProto.FLOAT8E8M0, round_mode=mode, saturate=saturate)
        assert_gives(np.uint8(bits).view(ml_dtypes.float8_e8m0fnu), model, x)


@pytest.mark.parametrize("name", INTEGERS)
def test_integers_wrap_and_quantisation_saturates(name):
    x = np.arange(-20, 20, dtype=np.int32)
    assert_gives(x.astype(getattr(ml_dtypes, name)), one_node("Cast", [x], to=code_of(name)), x)
    real = x.astype(np.float32) / 4
    model = one_node("QuantizeLinear", [real], [np.float32(0.5), every_value(name)[1]])
    assert_gives(reference(model, real), model, real)


@pytest.mark.parametrize("name", ["int4", "uint4", "int2", "float8_e4m3fn", "float4_e2m1fn"])
@pytest.mark.parametrize(("axis", "columns"), [(0, 64), (1, 64), (0, 63)])
def test_weights_in_blocks_stay_small(name, axis, columns):
    draw = np.random.default_rng(0)
    values = every_value(name)[:64]
    weights = draw.choice(values, (256, columns))
    groups = (4, columns) if axis == 0 else (256, 1)
    constants = [weights, seeded(*groups), draw.choice(values if name in INTEGERS else values[:1], groups)]
    model = one_node("DequantizeLinear", [], constants, axis=axis, block_size=64)
    compiled = build(model)
    np.testing.assert_allclose(compiled()[0], reference(model), rtol=1e-6, strict=True)
    bits = int(name[-1]) if name in INTEGERS and columns == 64 else 8
    assert compiled.explain()["weight_bytes"] <= weights.size * bits / 8 + 2048


@pytest.mark.parametrize("name", ["int4", "uint2", "float6_e2m3fn", "float8_e5m2"])
def test_elements_listed_in_the_file(name):
    x = every_value(name)[:3]
    model = one_node("Identity", [], [x])
    model.graph.initializer[0].CopyFrom(helper.make_tensor("x0", code_of(name), [3], x))
    assert not model.graph.initializer[0].raw_data
    assert_gives(x, model)


def test_they_move_but_have_no_arithmetic(cli):
    x = every_value("int4").reshape(4, 4)
    moves = "t = Transpose(x) c = Concat<axis=1>(x, t) p = Pad(c, pads) y = Gather(p, rows)"
    model = parse(f"(int4[4,4] x) => (y) {{ {moves} }}", 21, pads=[1, 0, 0, 1], rows=[4, 0, 2])
    wanted = np.pad(np.hstack([x, x.T]).astype(np.int8), [(1, 0), (0, 1)])[[4, 0, 2]].astype(x.dtype)
    assert_gives(wanted, model, x)
    build(model).save("model.fold")
    np.save("x.npy", x)
    cli("run", "model.fold", "--input", "x=x.npy", "-o", "y.npy")
    assert_same(np.load("y.npy").view(x.dtype), wanted)
    with pytest.raises(onefold.InvalidInput, match=r"is uint4.* wants int4"):
        build(model)(x.view(ml_dtypes.uint4))
    with pytest.raises(onefold.InvalidModel, match="does not take int4"):
        build(parse("(int4[4] x) => (y) { y = Add(x, x) }", 21))
    with pytest.raises(onefold.InvalidModel, match="differ in their number of bits"):
        build(one_node("BitCast", [x], to=TensorProto.INT8))


@pytest.mark.parametrize("words", [TensorProto.UINT8, TensorProto.UINT32])
@pytest.mark.parametrize(("radix", "group"), [(2, 1), (8, 1), (128, 1), (256, 1), (3, 5), (11, 18)])
def test_pack_and_unpack(words, radix, group):
    x = np.random.default_rng(radix).integers(0, radix, (2, 37, 3), np.uint8)
    code = {"radix": radix, "group_size": group, "axis": 1}
    model = one_node("Pack", [x], output_type=words, **code)
    packed = reference(model, x)
    assert_gives(packed, model, x)
    assert_gives(x, one_node("Unpack", [packed, np.int64(37)], **code), packed, np.array(37))


@pytest.mark.parametrize(
    "block",
    [
        *["q4_0 32 18", "q4_1 32 20", "q5_0 32 22", "q5_1 32 24", "q8_0 32 34", "q8_1 32 36"],
        *["q2_k 256 84", "q3_k 256 110", "q4_k 256 144", "q5_k 256 176", "q6_k 256 210", "q8_k 256 292"],
        *["iq4_nl 32 18", "iq4_xs 256 136", "tq2_0 256 66", "mxfp4 32 17"],
    ],
)
def test_block_formats(block):
    name, elements, size = block.split()
    x = np.random.default_rng(1).integers(0, 256, 6 * int(size), np.uint8)
    x[0], x[int(size)] = 0, 255
    model = one_node("DequantizePacked", [x], format=f"gguf:{name}", shape=[3, 2 * int(elements)])
    np.testing.assert_allclose(build(model)(x)[0], reference(model, x), rtol=1e-6, strict=True)


def test_ml_dtypes_is_needed_only_for_such_arrays():
    script = """
import sys
sys.modules["ml_dtypes"] = None
import numpy as np, onefold
def model(body):
    return onefold.compile(onefold.ir.parse(f"function main(%x: float32[1]) {{ return {body} }}"))
print(*model("cast(cast(%x, dtype=float8_e5m2), dtype=float32)")(np.float32([1.1])))
try:
    model("cast(%x, dtype=int4)")
except onefold.Unsupported as error:
    print(error)
"""
    value, refusal = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    assert value == "[1.]"
    assert "pip install 'ml_dtypes" in refusal
