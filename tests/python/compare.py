"""Checks whole models against ONNX Runtime."""

import math
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnx.reference
import onnxruntime

import onefold
from onefold._race.agreement import FLOAT32_BOUND, check_outputs, relative_error
from onefold._race.errors import WrongAnswer

# Rounding does not explain a larger difference, so such a one fails without the slow float64 run.
ROUNDING_LIMIT = 1e-2


def onnxruntime_outputs(model, input_sets):
    """Runs a path or a ModelProto on each set of inputs. Returns a dict of outputs for each."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    session = onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return [dict(zip(names, session.run(names, inputs), strict=True)) for inputs in input_sets]


def float64_outputs(path, inputs):
    """Runs a float32 model in float64, in ONNX's reference evaluator. Slow."""

    def widen(array):
        return array.astype(np.float64) if array.dtype == np.float32 else array

    model = onnx.load(path)
    attributes = [(node, field) for node in model.graph.node for field in node.attribute]
    for tensor in [*model.graph.initializer, *(field.t for _, field in attributes if field.HasField("t"))]:
        tensor.CopyFrom(onnx.numpy_helper.from_array(widen(onnx.numpy_helper.to_array(tensor)), tensor.name))
    for node, field in attributes:
        if (node.op_type, field.name, field.i) == ("Cast", "to", onnx.TensorProto.FLOAT):
            field.i = onnx.TensorProto.DOUBLE
    evaluator = onnx.reference.ReferenceEvaluator(model)
    outputs = evaluator.run(None, {name: widen(array) for name, array in inputs.items()})
    return dict(zip(evaluator.output_names, outputs, strict=True))


def assert_close(actual, expected, bound=FLOAT32_BOUND):
    """Same names, types and shapes, and each output within `bound` of its largest magnitude."""
    check_outputs(actual, expected, bound)


def assert_within_bound(path, inputs, actual, expected):
    """Close to ONNX Runtime or, where that itself strays from a float64 run, no further than twice as far."""
    try:
        assert_close(actual, expected)
    except WrongAnswer as difference:
        assert_close(actual, expected, ROUNDING_LIMIT)
        for name, exact in float64_outputs(path, inputs).items():
            if relative_error(actual[name], expected[name]) <= FLOAT32_BOUND:
                continue
            ours, theirs = relative_error(actual[name], exact), relative_error(expected[name], exact)
            assert FLOAT32_BOUND < theirs < math.inf and ours <= 2 * theirs, (
                f"{difference}. From a float64 run, '{name}' is {ours:.2g} away and ONNX Runtime {theirs:.2g}"
            )


def assert_same_bits(actual, expected):
    assert actual.keys() == expected.keys()
    for name, wanted in expected.items():
        assert (actual[name].dtype, actual[name].shape) == (wanted.dtype, wanted.shape), name
        bits = f"u{wanted.itemsize}"
        np.testing.assert_array_equal(actual[name].view(bits), wanted.view(bits), err_msg=name)


def assert_compiles_to(path, input_sets, expected_sets, **options):
    """One compile serves every set of inputs, within the bound, with the same bits on 1 and 2 threads."""
    single = onefold.compile(str(path), threads=1, cache=False, **options)
    with tempfile.TemporaryDirectory() as scratch:
        fold = str(Path(scratch) / "model.fold")
        single.save(fold)
        double = onefold.load(fold, threads=2)
        for inputs, expected in zip(input_sets, expected_sets, strict=True):
            outputs = single.run(inputs)
            assert_within_bound(path, inputs, outputs, expected)
            assert_same_bits(double.run(inputs), outputs)
