"""onefold.backend, beside ONNX Runtime and under ONNX's own test runner."""

import subprocess
import sys
import unittest

import numpy as np
import onnx.backend.base
import onnx.backend.test
import pytest
from onnx import helper

import onefold
from onnx_text import parse, seeded, unoptimised_session

X = seeded(2, 3)
MODEL = parse("(float[n, 3] x) => (y, z) { y = Relu(x) z = Neg(x) }")


@pytest.mark.parametrize("inputs", [X, [X], {"x": X}])
def test_a_model(inputs):
    wanted = unoptimised_session(MODEL).run(None, {"x": X})
    outputs = onefold.backend.prepare(MODEL, opt_level=0).run(inputs)
    np.testing.assert_array_equal(outputs, wanted)
    np.testing.assert_array_equal(outputs["z"], wanted[1])
    np.testing.assert_array_equal(onefold.backend.run_model(MODEL, inputs), wanted)


def test_a_node():
    (y,) = onefold.backend.run_node(helper.make_node("ReduceMax", ["x", "axes"], ["y"]), [X, np.array([1])])
    np.testing.assert_array_equal(y, X.max(1, keepdims=True), strict=True)
    old = helper.make_node("Unsqueeze", ["x"], ["y"], axes=[0])
    assert onefold.backend.run_node(old, [X], opset_version=11)[0].shape == (1, 2, 3)
    with pytest.raises(onefold.InvalidInput, match="was given 2"):
        onefold.backend.run_node(old, [X, X])


def test_devices():
    assert issubclass(onefold.backend.Backend, onnx.backend.base.Backend)
    assert onefold.backend.supports_device("CPU")
    assert not onefold.backend.supports_device("CUDA:1")
    with pytest.raises(onefold.Unsupported, match="CUDA"):
        onefold.backend.prepare(MODEL, "CUDA")


@pytest.mark.filterwarnings("ignore")
def test_the_runner_of_onnx():
    cases = onnx.backend.test.BackendTest(onefold.backend).test_cases["OnnxBackendNodeModelTest"]
    names = ["add_bcast", "basic_conv_with_padding", "if", "top_k", "reshape_negative_dim"]
    result = unittest.TestSuite(cases(f"test_{name}_cpu") for name in names).run(unittest.TestResult())
    assert (result.testsRun, result.errors, result.failures, result.skipped) == (len(names), [], [], [])


def test_the_rest_of_the_package_needs_no_onnx():
    script = "import sys, onefold; onefold.InferenceSession(sys.stdin.buffer.read()); print(*sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", script], input=MODEL.SerializeToString())
    assert b"onefold" in output.split()
    assert not {b"onnx", b"onnxruntime"} & set(output.split())
