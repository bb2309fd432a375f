"""The nine classic CNNs that come with the onnx package, with seeded weights for their placeholders."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from compare import assert_compiles_to, onnxruntime_outputs
from onefold._race.agreement import FLOAT32_BOUND, relative_error
from round_trips import assert_model_survives

LIGHT_MODELS = Path(onnx.__file__).parent / "backend" / "test" / "data" / "light"
NAMES = [
    "bvlc_alexnet",
    "densenet121",
    "inception_v1",
    "inception_v2",
    "resnet50",
    "shufflenet",
    "squeezenet",
    "vgg19",
    "zfnet512",
]

# The range of each per-channel weight, by the operator and the operand that it feeds.
OFFSET = (-0.1, 0.1)
RANGES = {
    ("Conv", 2): OFFSET,
    ("Gemm", 2): OFFSET,
    ("Add", 1): OFFSET,
    ("Mul", 1): (0.8, 1.2),
    ("BatchNormalization", 1): (0.7, 1.2),
    ("BatchNormalization", 2): OFFSET,
    ("BatchNormalization", 3): OFFSET,
    ("BatchNormalization", 4): (0.7, 1.3),
}
RESIDUAL_BRANCH_GAIN = 0.3


class Network(NamedTuple):
    path: Path
    logits: str
    input_sets: list
    expected_sets: list


def uniform(rng, shape, low, high):
    values = rng.random(shape, dtype=np.float32)
    values *= high - low
    values += low
    return values


def seeded_weight(rng, name, shape, readers):
    node, operand = readers[name]
    while node.op_type in ("Reshape", "Unsqueeze"):
        node, operand = readers[node.output[0]]
    if node.op_type in ("Conv", "Gemm") and operand == 1:
        # A variance of 2 / fan-in makes up for what each Relu takes away.
        limit = math.sqrt(6 / (math.prod(shape[1:]) if node.op_type == "Conv" else shape[-1]))
        return uniform(rng, shape, -limit, limit)
    weight = uniform(rng, shape, *RANGES[node.op_type, operand])
    if (node.op_type, operand) == ("BatchNormalization", 1) and readers[node.output[0]][0].op_type == "Sum":
        weight *= RESIDUAL_BRANCH_GAIN  # Otherwise each block would double the variance.
    return weight


def seed_weights(graph):
    """Replaces every float weight, placeholder or not: the few real ones suit only the real others."""
    rng = np.random.default_rng(0)
    readers = {name: (node, operand) for node in graph.node for operand, name in enumerate(node.input)}
    stored = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    shapes = {name: array.shape for name, array in stored.items() if array.dtype == np.float32}
    for node in [node for node in graph.node if node.op_type == "ConstantOfShape"]:
        shapes[node.output[0]] = tuple(stored[node.input[0]].tolist())
        graph.node.remove(node)

    used = {name for node in graph.node for name in node.input}
    (image,) = [value for value in graph.input if value.name not in stored]
    del graph.initializer[:]
    for name in sorted(used & (stored.keys() | shapes.keys())):
        array = seeded_weight(rng, name, shapes[name], readers) if name in shapes else stored[name]
        graph.initializer.append(numpy_helper.from_array(array, name))
    # Files of this age list their initializers among the inputs.
    weights = [helper.make_tensor_value_info(t.name, t.data_type, t.dims) for t in graph.initializer]
    del graph.input[:]
    graph.input.extend([image, *weights])


def expose_logits(graph):
    """A saturated Softmax would hide almost any error, so its input becomes an output too."""
    last = graph.node[-1]
    if last.op_type != "Softmax":
        return last.output[0]
    graph.output.append(helper.make_value_info(last.input[0], graph.output[0].type))
    return last.input[0]


@pytest.fixture(scope="module", params=NAMES)
def network(request, tmp_path_factory):
    model = onnx.load(LIGHT_MODELS / f"light_{request.param}.onnx")
    seed_weights(model.graph)
    logits = expose_logits(model.graph)
    path = tmp_path_factory.mktemp(request.param) / "model.onnx"
    onnx.save(model, path)

    image = model.graph.input[0]
    shape = [dim.dim_value for dim in image.type.tensor_type.shape.dim]
    rng = np.random.default_rng(1)
    input_sets = [{image.name: uniform(rng, shape, -1, 1)} for _ in range(2)]
    del model, image
    yield Network(path, logits, input_sets, onnxruntime_outputs(path, input_sets))
    path.unlink()  # Together they would leave more than a gigabyte behind.


def test_seeded_weights_carry_the_image_to_the_logits(network):
    first, second = (outputs[network.logits] for outputs in network.expected_sets)
    assert 0.1 < np.abs(first).max() < 50
    assert relative_error(second, first) > 20 * FLOAT32_BOUND


@pytest.mark.parametrize("opt_level", [0, 3])
def test_matches_onnxruntime(network, opt_level):
    assert_compiles_to(network.path, network.input_sets[:1], network.expected_sets[:1], opt_level=opt_level)


def test_survives_the_text_form_and_export(network):
    assert_model_survives(network.path, network.input_sets[:1], network.expected_sets[:1])
