"""onefold verify names a faulty pass, and raises no false alarm. verify_test.cpp plants faulty kernels."""

import numpy as np
import onnx
import pytest

import onefold
import small_models
from onefold import ir, ops, passes
from onnx_text import f32, parse, random_inputs, seeded


def replacing(op, replacement):
    class Sloppy(ir.Mutator):
        def visit(self, node):
            return replacement(node) if node.op == op else node

    return passes.function_pass(Sloppy)


def pipeline_with(extra, position=5):
    steps = list(passes.default_pipeline())
    return [*steps[:position], extra, *steps[position:]]


@pytest.mark.parametrize("position", [0, 5, -1])
def test_a_faulty_pass_is_named(position):
    sloppy = replacing("relu", lambda node: node * 1.001)
    verdict = onefold.verify(
        small_models.dense(), {"x": small_models.X}, pipeline=pipeline_with(sloppy, position)
    )
    assert not verdict
    assert (verdict.first_pass.name, verdict.first_output.name, verdict.first_kernel) == ("Sloppy", "y", None)
    assert "off by 0.001" in str(verdict)


def test_a_pass_that_makes_the_run_fail_is_named():
    sloppy = replacing("take", lambda node: ops.take(node.inputs[0], node.inputs[1] + 9))
    ids = np.int64([[0, 3]])
    verdict = onefold.verify(small_models.lookup(), {"ids": ids, "mask": ids}, pipeline=pipeline_with(sloppy))
    assert verdict.first_pass.name == "Sloppy"
    assert "out of range" in verdict.first_pass.message


def test_a_sound_pass_on_a_module():
    x = ir.parameter("x", ["batch", 16])
    sound = replacing("sigmoid", lambda node: ops.tanh(node.inputs[0] * 0.5) * 0.5 + 0.5)
    verdict = onefold.verify(ir.Function([x], ops.sigmoid(x)), {"x": seeded(3, 16)}, pipeline=[sound])
    assert verdict.ok and verdict.first_pass is None


CONSTANTS = {"w": seeded(16, 16, 3, 3) / 12, "m": seeded(64, 64) / 8, "p": seeded(16), "v": f32([2] * 16)}
CONSTANTS |= {"s": f32(0.01), "big": f32(3000), "three": 3, "h": np.float16(seeded(64, 64) / 8)}
# Most of these magnify rounding far beyond the usual bound.
SOUND_MODELS = {
    "convolutions": """(float[1,16,n,n] x) => (y) {
        c = Conv<pads=[1,1,1,1]>(x, w) b = BatchNormalization(c, p, p, p, v) r = Relu(b) d = Conv(r, w)
        y = GlobalAveragePool(d) }""",
    "attention": """(float[2,n,64] x) => (y) {
        q = MatMul(x, m) k = Transpose<perm=[0,2,1]>(x) a = MatMul(q, k) b = Softmax(a) y = MatMul(b, x) }""",
    "quantisation": """(float[40,n,64] x) => (y, q) {
        a = MatMul(x, m) q = QuantizeLinear(a, s) b = DequantizeLinear(q, s) y = MatMul(b, m) }""",
    "cancellation": """(float[n,64] x) => (y) {
        a = Add(x, big) b = MatMul(a, m) z = Sub(a, x) c = MatMul(z, m) y = Sub(b, c) }""",
    "steps": "(float[9,n,64] x) => (y) { a = MatMul(x, m) b = Mul(a, big) c = Floor(b) y = Sub(b, c) }",
    "float16": """(float16[n,64] x) => (y) {
        a = MatMul(x, h) b = Softmax(a) c = MatMul(b, h) y = Cast<to=1>(c) }""",
    "infinities": "(float[n] x) => (y, z) { y = Log(x) a = Sub(x, x) z = Div(x, a) }",
    "control flow": """(float[n,64] x) => (y, i) {
        y = Loop(three, "", x) <body = b(int64 t, bool go, float[?,64] a) => (bool on, float[?,64] z) {
            on = Identity(go) c = MatMul(a, m) z = Concat<axis=0>(a, c) }>
        r = Relu(x) i = NonZero(r) }""",
}


@pytest.mark.parametrize("opt_level", [0, 3])
@pytest.mark.parametrize("name", SOUND_MODELS)
def test_no_false_alarm(name, opt_level):
    model = parse(SOUND_MODELS[name], **CONSTANTS)
    verdict = onefold.verify(model, random_inputs(model, n=12), opt_level=opt_level)
    assert verdict, str(verdict)


@pytest.mark.parametrize("options", [{"quantize": "int4"}, {"precision": "bf16"}])
def test_precision_that_was_given_up_is_no_fault(options):
    model = parse("(float[n,128] x) => (y) { y = MatMul(x, w) }", w=seeded(128, 256))
    verdict = onefold.verify(model, random_inputs(model, n=12), **options)
    assert verdict, str(verdict)


def test_a_fault_shows_through_quantisation():
    model = parse(SOUND_MODELS["quantisation"], **CONSTANTS)
    sloppy = replacing("round", lambda node: ops.floor(node.inputs[0]))
    assert onefold.verify(model, random_inputs(model, n=3), pipeline=[sloppy]).first_pass.name == "Sloppy"


def test_wrong_inputs_are_refused():
    with pytest.raises(onefold.InvalidInput, match="'x' is missing"):
        onefold.verify(small_models.dense(), {})
    with pytest.raises(onefold.InvalidInput, match="out of range"):
        onefold.verify(small_models.lookup(), {"ids": [[7]], "mask": [[1]]})


def test_the_command(cli):
    onnx.save(parse(SOUND_MODELS["attention"], **CONSTANTS), "model.onnx")
    assert "agree" in cli("verify", "model.onnx", "--fast-math").stdout
    report = cli.json("verify", "model.onnx", "--dim", "n=5")
    assert report["ok"] and report["first_kernel"] is None and report["first_pass"] is None
    assert report["launches"] == len(cli.json("explain", "model.onnx", "--dim", "n=5")["kernels"])
    cli("compile", "model.onnx", "-o", "model.fold")
    assert "verify its source" in cli.refusal("verify", "model.fold")


def test_the_command_fails_on_a_difference(cli):
    """Winograd's method spreads an infinity over its tile, as the manual says."""
    graph = "(float[1,64,24,24] x) => (y) { y = Conv<pads=[1,1,1,1]>(x, w) }"
    onnx.save(parse(graph, w=seeded(64, 64, 3, 3)), "model.onnx")
    x = seeded(1, 64, 24, 24)
    x[0, 0, 5, 5] = np.inf
    np.save("x.npy", x)
    report = cli.json("verify", "model.onnx", "--input", "x=x.npy", status=1)
    assert (report["ok"], report["first_kernel"]["nodes"], report["first_pass"]) == (False, ["Conv_0"], None)
