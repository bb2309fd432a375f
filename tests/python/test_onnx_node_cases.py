"""ONNX's own node tests. Each gives the expected value or is refused as unsupported, never a wrong value."""

import warnings
from fnmatch import fnmatch

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases

import onefold

# The inputs that models usually have at compile time, by operator. They are made initializers.
SHAPE_INPUTS = {
    "AffineGrid": [1],
    "CenterCropPad": [1],
    "Col2Im": [1, 2],
    "ConstantOfShape": [0],
    "DFT": [2],
    "Dropout": [1, 2],
    "Expand": [1],
    "OneHot": [1],
    "Pad": [1, 3],
    "Range": [0, 1, 2],
    "Reshape": [1],
    "Resize": [1, 2, 3],
    "Slice": [1, 2, 3, 4],
    "Split": [1],
    "Squeeze": [1],
    "STFT": [1, 3],
    "Tile": [1],
    "Unsqueeze": [1],
    "Upsample": [1],
}
# Those of them that we need then, for the operators that can wait for the others.
NEEDED_INPUTS = {
    "CenterCropPad": [],
    "ConstantOfShape": [],
    "Expand": [],
    "OneHot": [],
    "Pad": [3],
    "Range": [2],
    "Reshape": [],
    "Resize": [1, 2],
    "Slice": [3, 4],
    "Split": [],
    "Tile": [],
}
DISPUTED = [
    # It counts the overhang of ceil_mode as padding. ONNX Runtime does not, nor do we.
    "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True",
    # They spell out log(1 + tiny), which rounds to 0, and expect the result of the whole operator.
    "test_logsoftmax_small_log_probability_*_expanded*",
    # Where the exact result is 0, they expect the rounding error of NumPy's float32 transform.
    "test_dft_inverse",
    "test_dft_inverse_opset19",
    # They expect the very numbers that NumPy's generator drew.
    "test_bernoulli*",
    "test_training_dropout",
    "test_training_dropout_mask",
    "test_training_dropout_default*",
]
# How many cases must be right, and not merely refused. Raise it with each new operator.
FLOOR = 1350
RUN_TIME_FLOOR = 92
EXPANDED_FLOOR = 559


@pytest.fixture(scope="module")
def cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        every = collect_testcases(None)
    return [case for case in every if not any(fnmatch(case.name, pattern) for pattern in DISPUTED)]


def as_array(value):
    if value is None or isinstance(value, list):
        return value
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)


def with_constants(case, inputs, fixed):
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    shapes = {
        node.input[position]
        for node in model.graph.node
        for position in fixed.get(node.op_type, [1] if node.op_type.startswith("Reduce") else [])
        if position < len(node.input)
    }
    for name in shapes & inputs.keys():
        model.graph.initializer.append(numpy_helper.from_array(as_array(inputs[name]), name))
    return model


def compare(case, found, wanted):
    if isinstance(wanted, list):
        for one, other in zip(found, wanted, strict=True):
            compare(case, one, other)
        return
    assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape)
    if wanted.dtype.kind in "biu":
        np.testing.assert_array_equal(found, wanted)
        return
    # The expected values of 16-bit floats were rounded after each step of NumPy's, and ours are rounded once.
    rtol = max(case.rtol, {"float16": 2**-8, "bfloat16": 2**-5}.get(wanted.dtype.name, 0))
    np.testing.assert_allclose(found.astype(float), wanted.astype(float), rtol=rtol, atol=case.atol)


def run_case(case, opt_level, fixed):
    for values, outputs in case.data_sets:
        inputs = {port.name: value for port, value in zip(case.model.graph.input, values, strict=True)}
        source = with_constants(case, inputs, fixed)
        model = onefold.compile(source, opt_level=opt_level, threads=1, cache=False)
        results = model(*(as_array(inputs[port.name]) for port in model.inputs))
        for found, wanted in zip(results, outputs, strict=True):
            compare(case, found, as_array(wanted))


def count_right(cases, opt_level, fixed=SHAPE_INPUTS):
    right, wrong = 0, []
    for case in cases:
        try:
            run_case(case, opt_level, fixed)
            right += 1
        except onefold.Unsupported:
            continue
        except (AssertionError, onefold.Error) as error:
            wrong.append(f"{case.name}: {type(error).__name__}: {' '.join(str(error).split())[:300]}")
    assert not wrong, "\n".join(wrong)
    return right


@pytest.mark.parametrize("opt_level", [0, 3])
def test_single_operators(cases, opt_level):
    assert count_right([case for case in cases if "_expanded" not in case.name], opt_level) >= FLOOR


def test_sizes_that_come_at_run_time(cases):
    chosen = [
        case
        for case in cases
        if [node.op_type for node in case.model.graph.node] in [[op] for op in NEEDED_INPUTS]
    ]
    assert count_right(chosen, 3, NEEDED_INPUTS) >= RUN_TIME_FLOOR


@pytest.mark.full
@pytest.mark.parametrize("opt_level", [0, 3])
def test_operators_expanded_into_others(cases, opt_level):
    assert count_right([case for case in cases if "_expanded" in case.name], opt_level) >= EXPANDED_FLOOR
