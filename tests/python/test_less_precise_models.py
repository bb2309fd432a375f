"""Quantised and float16 forms of real models, at several sizes from one compile."""

import sys
from pathlib import Path

import numpy as np
import pytest

from compare import onnxruntime_outputs
from onefold._race.agreement import relative_error
from onnx_text import build

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "bench"))
import models

pytestmark = pytest.mark.full

# We round to float16 after each node, and ONNX Runtime keeps float32 between most of them.
ROUNDS_MORE_OFTEN = {"minilm-fp16"}


@pytest.mark.parametrize("opt_level", [0, 3])
@pytest.mark.parametrize("name", [name for name, model in models.MODELS.items() if model.original])
def test_is_about_as_near_to_float32_as_onnxruntime(name, opt_level):
    path = models.fetch(name)
    input_sets = [case.inputs() for case in models.CORRECTNESS_CASES if case.model == name]
    assert len(input_sets) >= 3
    exact_sets = onnxruntime_outputs(models.fetch(models.MODELS[name].original), input_sets)
    compiled = build(path, opt_level=opt_level)
    factor = 4 if name in ROUNDS_MORE_OFTEN else 2
    for inputs, theirs, exact in zip(
        input_sets, onnxruntime_outputs(path, input_sets), exact_sets, strict=True
    ):
        for output, found in compiled.run(inputs).items():
            assert relative_error(found, exact[output]) <= factor * relative_error(
                theirs[output], exact[output]
            )
            # A last bit can move an activation by a whole step, and that spreads through the layers.
            assert np.linalg.norm(found - theirs[output]) < 0.1 * np.linalg.norm(theirs[output])
