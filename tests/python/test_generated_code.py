"""What the assembly of the hot loops must look like. A spill there halves the speed and changes no answer."""

import re

import numpy as np
import onnx.parser
import pytest

import onefold


def multiply_add_loops(assembly):
    """The innermost loops that are mostly multiply-adds on vectors."""
    for label, body in re.findall(r"^(\.LBB\w+):\n((?:\t.*\n)+)", assembly, re.MULTILINE):
        loop, jumps_back, _ = body.partition(f"\t{label}\n")
        if jumps_back and loop.count("vfmadd") >= 8 and "vbroadcastss" in loop and "vdivps" not in loop:
            yield loop


@pytest.mark.parametrize(("target", "register"), [("x86-64-v3", "ymm"), ("x86-64-v4", "zmm")])
@pytest.mark.parametrize(
    ("data", "weights", "node"),
    [
        ("n, 384", (384, 384), "MatMul"),
        ("196, 64", (64, 256), "MatMul"),
        ("n, 197, 96", (96, 96), "MatMul"),
        ("1, 64, 28, 28", (128, 64, 3, 3), "Conv <strides = [2, 2], pads = [1, 1, 1, 1]>"),
    ],
)
def test_tiles_stay_in_whole_registers(tmp_path, target, register, data, weights, node):
    graph = f"g (float[{data}] x) => (y) {{ t = {node} (x, w) y = Relu (t) }}"
    model = onnx.parser.parse_model('<ir_version: 8, opset_import: ["": 17]> ' + graph)
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(weights, np.float32), "w"))
    onefold.compile(model, target=target, dump_dir=tmp_path)
    loops = [loop for path in tmp_path.glob("*.s") for loop in multiply_add_loops(path.read_text())]
    assert loops
    for loop in loops:
        assert all(f"%{register}" in line for line in loop.splitlines() if "vfmadd" in line)
        assert not re.search(r"%[yz]mm.*\(%rsp\)|\(%rsp\).*%[yz]mm", loop), loop


def test_fills_of_different_widths_do_not_share_a_kernel():
    fills = ", ".join(f"broadcast_to(float32(7), shape=[{n}])" for n in [4, 8, 2])
    text = f"function main() {{ return ({fills}) }}"
    results = onefold.compile(text.encode(), opt_level=0, threads=1, cache=False)()
    assert [result.tolist() for result in results] == [[7] * n for n in [4, 8, 2]]
