"""Sequences and optionals as a model's inputs and outputs, beside ONNX Runtime."""

import numpy as np
import pytest

import onefold
from onnx_text import build, f32, parse, seeded, unoptimised_session

MAP = parse("""(seq(float[n,2]) xs, seq(float[m]) others, float[2] bias) => (ys, sums, first) {
    ys, sums = SequenceMap<body = each(float[] x, float[] other, float[] b) => (float[] y, float[] sum) {
        y = Add(x, b)
        sum = ReduceSum<keepdims=0>(other)
    }>(xs, others, bias)
    zero = Constant<value = int64 {0}>()
    first = SequenceAt(xs, zero)
}""")
OPTIONAL = parse("""(optional(float[n]) x) => (same, present) {
    same = Identity(x)
    present = OptionalHasElement(x)
}""")


def feed(count):
    xs = [seeded(size, 2) for size in range(1, count + 1)]
    return {"xs": xs, "others": [seeded(3 * len(x)) for x in xs], "bias": f32([1, 2])}


def test_lists_go_in_and_come_out():
    ours, theirs = onefold.InferenceSession(MAP), unoptimised_session(MAP)
    for ports in ("get_inputs", "get_outputs"):
        assert [x.type for x in getattr(ours, ports)()] == [x.type for x in getattr(theirs, ports)()]
    for count in (1, 4):
        inputs = feed(count)
        (ys, sums, first), wanted = ours.run(None, inputs), theirs.run(None, inputs)
        assert isinstance(ys, list)
        for found, other in zip([*ys, *sums, first], [*wanted[0], *wanted[1], wanted[2]], strict=True):
            np.testing.assert_allclose(found, other, rtol=1e-5, strict=True)
        assert not np.shares_memory(first, inputs["xs"][0])


def test_an_optional_may_be_none_or_left_out(tmp_path):
    build(OPTIONAL).save(tmp_path / "model.fold")
    model = onefold.load(tmp_path / "model.fold")
    assert "x: optional<float32[?]>" in repr(model)
    assert model.run({"x": None}) == model.run({}) == {"same": None, "present": False}
    x = seeded(3)
    same, present = model(x)
    np.testing.assert_array_equal(same, x, strict=True)
    assert present
    assert not np.shares_memory(same, x)


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"xs": seeded(2, 2)}, "'xs' is a sequence, and takes a list"),
        ({"xs": [seeded(2, 3)] * 2}, r"'xs' holds float32\[2, 3\], .* sequence<float32\[\?, 2\]>"),
        ({"xs": [seeded(2)] * 2}, r"'xs' holds float32\[2\]"),
        ({"xs": [np.zeros((2, 2))] * 2}, "'xs' holds float64"),
        ({"others": [seeded(1)] * 3}, "the lengths of the sequences"),
    ],
)
def test_what_does_not_fit_is_refused(change, fault):
    with pytest.raises(onefold.InvalidInput, match=fault):
        onefold.compile(MAP).run(feed(2) | change)


def test_where_only_tensors_can_be_passed(cli):
    model = build(OPTIONAL)
    with pytest.raises(onefold.InvalidInput, match="takes no buffer"):
        model(seeded(3), out={"same": seeded(3)})
    model.save("model.fold")
    assert "run the model from Python" in cli.refusal("run", "model.fold", "--random")
    assert "optional" in cli("info", "model.fold").stdout


def test_the_scan_of_opset_8_takes_a_length_for_each_sample():
    model = parse(
        """(int64[b] lengths, float[b,2] start, float[b,t,2] x) => (last, sums) {
        last, sums = Scan<num_scan_inputs=1, directions=[1],
                          body = turn(float[2] s, float[2] v) => (float[2] n, float[2] o) {
            n = Add(s, v)
            o = Neg(n)
        }>(lengths, start, x)
    }""",
        8,
    )
    inputs = {"lengths": np.array([4, 1, 3]), "start": seeded(3, 2), "x": seeded(3, 4, 2)}
    for found, wanted in zip(
        build(model)(*inputs.values()), unoptimised_session(model).run(None, inputs), strict=True
    ):
        np.testing.assert_allclose(found, wanted, rtol=1e-5, strict=True)
