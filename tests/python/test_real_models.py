"""Real float32 models, at several sizes from one compile. They need the hub and PyTorch once."""

import sys
from pathlib import Path

import pytest

from compare import assert_compiles_to, onnxruntime_outputs
from round_trips import assert_model_survives

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "bench"))
import models

pytestmark = pytest.mark.full

# Piper needs operators whose output sizes depend on their data.
NAMES = [name for name, model in models.MODELS.items() if name != "piper" and model.original is None]


@pytest.fixture(scope="module", params=NAMES)
def reference(request):
    path = models.fetch(request.param)
    cases = [case for case in (*models.SPEED_CASES, *models.CORRECTNESS_CASES) if case.model == request.param]
    assert len(cases) > 1
    input_sets = [case.inputs() for case in cases]
    return path, input_sets, onnxruntime_outputs(path, input_sets)


@pytest.mark.parametrize("opt_level", [0, 3])
def test_matches_onnxruntime(reference, opt_level):
    assert_compiles_to(*reference, opt_level=opt_level)


def test_survives_the_text_form_and_export(reference):
    assert_model_survives(*reference)
