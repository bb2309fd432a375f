"""Ifs whose branches differ in rank, as PyTorch writes for a squeeze of a symbolic size."""

import onnx
import pytest

import onefold
from onnx_text import assert_agrees, build, parse, seeded

SQUEEZE = """
    size = Shape<start=1>(x) c = Equal(size, one)
    s = If(c) <then_branch = a() => (t) { t = Squeeze(x, one) },
               else_branch = b() => (t) { t = Identity(x) }>"""


def model_of(nodes, ports="float[n,m] x"):
    return parse(f"({ports}) => (y) {{ {nodes} }}", one=[1], flat=[-1], w=seeded(4, 3))


@pytest.mark.parametrize("opt_level", [0, 3])
@pytest.mark.parametrize(
    "nodes",
    [
        f"{SQUEEZE} p = Softmax(s) y = Reshape(p, flat)",
        f"""{SQUEEZE} p = Softmax(s) first = Shape<end=1>(x) d = Equal(first, one)
            q = If(d) <then_branch = e() => (u) {{ u = Unsqueeze(p, one) }},
                       else_branch = f() => (u) {{ u = Neg(p) }}>
            y = Reshape(q, flat)""",
        f"""total = ReduceSum<keepdims=0>(x) zero = Sub(total, total) d = Less(zero, total)
            y = If(d) <then_branch = e() => (u) {{ {SQUEEZE} p = Softmax(s) u = Reshape(p, flat) }},
                       else_branch = f() => (u) {{ u = Reshape(x, flat) }}>""",
    ],
)
def test_each_rank_gets_its_own_code(nodes, opt_level):
    model = model_of(nodes)
    compiled = build(model, opt_level=opt_level)
    for shape in [(3, 1), (3, 4), (1, 1), (1, 5)]:
        for sign in [1, -1]:
            assert_agrees(model, compiled, {"x": sign * seeded(*shape)})


def test_a_rank_that_later_nodes_refuse_becomes_a_check(cli):
    model = model_of(f"{SQUEEZE} y = Gemm(s, w)")
    compiled = build(model)
    assert len(compiled.explain()["kernels"]) == 1
    assert_agrees(model, compiled, {"x": seeded(2, 4)})
    with pytest.raises(onefold.InvalidInput, match=r"Gemm_3.*must be a matrix"):
        compiled(seeded(2, 1))
    onnx.save(model, "model.onnx")
    assert cli.json("check", "model.onnx")["ok"]


def test_an_output_of_changing_rank_is_refused_by_name():
    model = model_of(f"{SQUEEZE} y = Neg(s)")
    with pytest.raises(onefold.Unsupported, match=r"If_2.*float32\[n\].*float32\[n, m\].*pin the sizes"):
        build(model)
    assert_agrees(model, build(model, dims={"m": 1}), {"x": seeded(3, 1)})


def test_a_rank_that_depends_on_data_is_refused_by_name():
    nodes = SQUEEZE.replace("size = Shape<start=1>(x)", "") + " y = Reshape(s, flat)"
    with pytest.raises(onefold.Unsupported, match=r"If_1.*float32\[n\].*float32\[n, m\]"):
        build(model_of(nodes, "float[n,m] x, int64[1] size"))
