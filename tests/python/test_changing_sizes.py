"""A server's load: many runs of one model, hardly two of them at the same sizes."""

import subprocess
import sys

import pytest

from onnx_text import parse, seeded

ATTENTION = (
    """q = MatMul(x, w) k = Transpose<perm=[0,2,1]>(x) s = MatMul(q, k) p = Softmax(s) a = MatMul(p, x)"""
)
GRAPHS = {
    "straight": f"(float[b,n,8] x) => (a) {{ {ATTENTION} }}",
    "control flow": f"""(float[b,n,8] x) => (y, i) {{
        {ATTENTION}
        y = Loop(two, "", a) <body = body(int64 t, bool go, float[?,?,8] v) => (bool on, float[?,?,8] z) {{
            on = Identity(go) u = MatMul(v, w) z = Concat<axis=1>(v, u) }}>
        r = Relu(x) i = NonZero(r) }}""",
}

# A process of its own, so that memory that other tests have freed cannot hide a leak.
SERVER = """
import re, sys
import numpy as np
import onefold

def footprint():
    code = [line for line in open("/proc/self/maps") if "x" in line.split()[1]]
    return code, int(re.search(r"RssAnon:\\s*(\\d+) kB", open("/proc/self/status").read())[1])

model = onefold.compile(sys.argv[1], threads=1, cache=False)
numbers = np.random.default_rng(0)
data = numbers.standard_normal(8 * 100 * 8, np.float32)
sizes = [(8, 100), *numbers.integers(1, [9, 101], (10_500, 2)).tolist()]
for count, (batch, length) in enumerate(sizes):
    if count == 500:
        code_before, memory_before = footprint()
    model(data[: batch * length * 8].reshape(batch, length, 8))
code, memory = footprint()
print(code == code_before, memory - memory_before)
"""


@pytest.mark.parametrize("name", GRAPHS)
def test_ten_thousand_runs_add_no_code_and_no_memory(name, tmp_path):
    model = parse(GRAPHS[name], w=seeded(8, 8), two=2)
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    command = [sys.executable, "-c", SERVER, tmp_path / "model.onnx"]
    same_code, kilobytes = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert same_code == "True"
    assert int(kilobytes) < 1024  # About 100 bytes a run.
