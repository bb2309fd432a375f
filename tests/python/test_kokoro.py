"""Kokoro-82M, whose waveform no two engines agree on.

It sums a pitch into phases of thousands of radians, and takes the angles of their spectrum, which jump. ONNX
Runtime with and without its optimiser differs by a third of the waveform's range. So the model is cut at that
spectrum: both engines are given the same one, and the pitch that leads to it is compared too.
"""

import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

from compare import assert_close, onnxruntime_outputs
from onnx_text import build

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "bench"))
import models

pytestmark = pytest.mark.full


def test_agrees_on_both_sides_of_the_spectrum():
    model = onnx.load(models.fetch("kokoro"))
    graph = model.graph

    def node(ending):
        return next(node for node in graph.node if node.name.endswith(ending))

    spectrum, pitch = node("noise_convs.0/Conv").input[0], node("F0_proj/Conv").output[0]
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in (pitch, spectrum))
    input_sets = [case.inputs() for case in models.CORRECTNESS_CASES if case.model == "kokoro"]
    expected_sets = onnxruntime_outputs(model, input_sets)

    graph.input.append(onnx.helper.make_tensor_value_info("given", onnx.TensorProto.FLOAT, [1, 22, "frames"]))
    for reader in graph.node:
        reader.input[:] = ["given" if name == spectrum else name for name in reader.input]
    compiled = build(model)
    for inputs, expected in zip(input_sets, expected_sets, strict=True):
        theirs = expected.pop(spectrum)
        found = compiled.run(inputs | {"given": theirs})
        ours = found.pop(spectrum)
        assert_close(found, expected)
        magnitudes = np.s_[:, :11]
        assert np.linalg.norm(ours[magnitudes] - theirs[magnitudes]) < 0.1 * np.linalg.norm(
            theirs[magnitudes]
        )
