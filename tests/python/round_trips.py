"""Checks that a module survives being written out, as our text and as ONNX."""

import tempfile
from pathlib import Path

import onnx

from compare import assert_within_bound, onnxruntime_outputs
from onefold import ir, passes


def optimised(module):
    return passes.Sequential(passes.default_pipeline())(module)


def assert_text_round_trip(module):
    """Equality does not see origins, checks and names, so the texts are compared too."""
    parsed = ir.parse(str(module))
    assert ir.structural_equal(parsed, module)
    assert str(parsed) == str(module)


def assert_file_round_trip(module):
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "model.ofir"
        ir.save(module, path)
        assert ir.structural_equal(ir.load(path), module)


def exported(module):
    """The module as a ModelProto that ONNX's checker accepts."""
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "model.onnx"
        ir.save(module, path)
        onnx.checker.check_model(path, full_check=True)
        return onnx.load(path)


def assert_model_survives(path, input_sets, expected_sets):
    """An ONNX file, as it is imported and as it is optimised."""
    module = ir.from_onnx(path)
    assert_file_round_trip(module)
    module = optimised(module)
    assert_file_round_trip(module)
    found_sets = onnxruntime_outputs(exported(module), input_sets)
    for inputs, found, expected in zip(input_sets, found_sets, expected_sets, strict=True):
        assert_within_bound(path, inputs, found, expected)
