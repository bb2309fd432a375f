"""What the assembly of the hot loops must look like. A spill there halves the speed and changes no answer."""

import re
from pathlib import Path

import numpy as np
import onnx.parser
import pytest

import onefold


def assert_tiles_stay_in_registers(cli, graph, weights, instruction, register, *flags):
    """In the innermost loops that are mostly this instruction. The command also compiles for other CPUs."""
    model = onnx.parser.parse_model('<ir_version: 8, opset_import: ["": 17]> ' + graph)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    onnx.save(model, "model.onnx")
    cli("compile", "model.onnx", "-o", "model.fold", "--dump-dir", "dump", *flags)
    assembly = "".join(path.read_text() for path in Path("dump").glob("*.s"))
    loops = []
    for label, body in re.findall(r"^(\.LBB\w+):\n((?:\t.*\n)+)", assembly, re.MULTILINE):
        loop, jumps_back, _ = body.partition(f"\t{label}\n")
        if jumps_back and loop.count(instruction) >= 8 and "broadcast" in loop and "vdivps" not in loop:
            loops.append(loop)
    assert loops
    for loop in loops:
        assert all(f"%{register}" in line for line in loop.splitlines() if instruction in line)
        assert not re.search(r"%[yz]mm.*\(%rsp\)|\(%rsp\).*%[yz]mm", loop), loop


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
def test_tiles_stay_in_whole_registers(cli, target, register, data, weights, node):
    graph = f"g (float[{data}] x) => (y) {{ t = {node} (x, w) y = Relu (t) }}"
    ones = np.ones(weights, np.float32)
    assert_tiles_stay_in_registers(cli, graph, ones, "vfmadd", register, "--target", target)


@pytest.mark.parametrize(
    ("target", "instruction", "register"),
    [("haswell", "vpmaddwd", "ymm"), ("alderlake", "vpdpbusd", "ymm"), ("znver4", "vpdpbusd", "zmm")],
)
def test_tiles_of_bytes_stay_in_registers(cli, target, instruction, register):
    graph = "g (uint8[n, 384] x) => (y) { y = MatMulInteger (x, w) }"
    weights = np.random.default_rng(0).integers(-128, 128, (384, 384), np.int8)
    assert_tiles_stay_in_registers(cli, graph, weights, instruction, register, "--target", target)


def test_tiles_of_bfloat16_stay_in_registers(cli):
    graph = "g (float[n, 384] x) => (y) { y = MatMul (x, w) }"
    flags = ["--target", "znver4", "--precision", "bf16"]
    assert_tiles_stay_in_registers(cli, graph, np.ones((384, 384), np.float32), "vdpbf16ps", "zmm", *flags)


def test_a_precision_that_the_target_lacks_is_float32_with_a_warning():
    ones = "broadcast_to(float32(1), shape=[64, 16])"
    text = f"function main(%x: float32[2, 64]) {{ return matmul(%x, {ones}) }}".encode()
    with pytest.warns(RuntimeWarning, match="no bfloat16 instructions, so the precision is f32"):
        model = onefold.compile(text, target="x86-64-v2", precision="bf16")
    assert (model(np.full((2, 64), 1 + 2**-12, np.float32))[0] == 64 + 2**-6).all()
    with pytest.raises(onefold.InvalidInput, match="must be f32, bf16x3 or bf16"):
        onefold.compile(text, precision="f16")


def test_fills_of_different_widths_do_not_share_a_kernel():
    fills = ", ".join(f"broadcast_to(float32(7), shape=[{n}])" for n in [4, 8, 2])
    text = f"function main() {{ return ({fills}) }}"
    results = onefold.compile(text.encode(), opt_level=0, threads=1, cache=False)()
    assert [result.tolist() for result in results] == [[7] * n for n in [4, 8, 2]]
