"""ONNX's own node tests, through onefold.backend. Each is right, or is listed in known_gaps.txt."""

import dataclasses
import sys
from pathlib import Path

import onnx
import pytest
from onnx import numpy_helper

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "bench"))
sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "scripts"))
import support_table

from node_cases import all_cases, as_value, is_numeric, onefold_engine, onnxruntime_engine, outcomes

# The inputs that the cases give at run time, and that real models hold as constants, by operator.
USUAL_CONSTANTS = {
    "AffineGrid": [1],
    "CenterCropPad": [1],
    "Col2Im": [1, 2],
    "ConstantOfShape": [0],
    "CumProd": [1],
    "CumSum": [1],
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


def read_gaps():
    """For each case that is not right, whether it is "refused" or "differs"."""
    lines = Path(__file__).with_name("known_gaps.txt").read_text().splitlines()
    return dict(reversed(line.split()) for line in lines if line and not line.startswith("#"))


GAPS = read_gaps()


def with_constants(case):
    """The case with its usual constants as initializers, or itself if it has none."""
    graph = case.model.graph
    names = {
        node.input[position]
        for node in graph.node
        for position in USUAL_CONSTANTS.get(node.op_type, [1] if node.op_type.startswith("Reduce") else [])
        if position < len(node.input)
    }.intersection(port.name for port in graph.input)
    if not names:
        return case
    values, outputs = case.data_sets[0]
    inputs = {port.name: as_value(value) for port, value in zip(graph.input, values, strict=True)}
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    model.graph.initializer.extend(numpy_helper.from_array(inputs.pop(name), name) for name in sorted(names))
    return dataclasses.replace(case, model=model, data_sets=[(list(inputs.values()), outputs)])


def assert_right_but_for_the_gaps(cases, **options):
    surprises = []
    for case, outcome in outcomes(onefold_engine(**options), cases):
        is_refused = outcome.verdict == "error" and outcome.detail.startswith("Unsupported: ")
        found = "refused" if is_refused else "differs" if outcome.verdict == "wrong" else outcome.verdict
        # Chance, or another CPU's rounding, may bring right one that differs.
        if found != GAPS.get(case.name, "right") and (found, GAPS.get(case.name)) != ("right", "differs"):
            surprises.append(f"{case.name}: {found}, not {GAPS.get(case.name, 'right')}. {outcome.detail}")
    assert not surprises, "\n".join(surprises)


@pytest.mark.parametrize("opt_level", [pytest.param(0, marks=pytest.mark.full), 3])
def test_the_cases_as_they_stand(opt_level):
    assert_right_but_for_the_gaps(all_cases(), opt_level=opt_level)


@pytest.mark.parametrize("opt_level", [pytest.param(0, marks=pytest.mark.full), 3])
def test_the_cases_with_constant_shapes_and_axes(opt_level):
    single = [case for case in all_cases() if "_expanded" not in case.name]
    changed = [new for case in single if (new := with_constants(case)) is not case]
    assert len(changed) > 200
    assert_right_but_for_the_gaps(changed, opt_level=opt_level)


def test_the_gaps_only_shrink():
    # A case that comes right must leave the list, and this number must follow it down.
    assert len(GAPS) == 86
    assert GAPS.keys() <= {case.name for case in all_cases()}
    numeric = [case.name not in GAPS for case in all_cases() if is_numeric(case)]
    assert sum(numeric) >= 0.95 * len(numeric)


@pytest.mark.full
def test_more_are_right_than_in_onnxruntime():
    theirs = sum(outcome.verdict == "right" for _, outcome in outcomes(onnxruntime_engine(), all_cases()))
    assert len(all_cases()) - len(GAPS) > theirs > 0


def test_the_manual_is_current():
    manual = support_table.MANUAL.read_text()
    assert manual == support_table.updated(manual), "run scripts/support_table.py"
    assert f"| Onefold | {len(all_cases()) - len(GAPS):,} |" in manual
