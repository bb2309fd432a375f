"""Real models through each back end, against our own answer on the CPU."""

import sys
from collections import Counter
from pathlib import Path

import pytest

import onefold
from offloading import assert_agree, exported_regions, launches, needs, run_in_new_process, run_onnx
from onefold import ir, offload, passes

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "bench"))
import models

pytestmark = pytest.mark.full

# For each back end, with the sizes pinned: its regions, and the operators in them.
TAKEN = {
    # 20 convolutions and their biases, 17 relus, 8 residuals, 2 pools, a reshape, and a matmul and its bias.
    "resnet18": {"dnnl": (2, 69), "clml": (1, 68), "tensorrt": (1, 70)},
    # 52 convolutions and their biases, 35 clips, 10 residuals, a pool, a reshape, and a matmul and its bias.
    "mobilenetv2": {"dnnl": (2, 152), "clml": (1, 151), "tensorrt": (1, 153)},
    # For dnnl: 36 matmuls and their biases, 12 residuals, 6 GELUs and 13 layer norms.
    "minilm": {"dnnl": (7, 103), "clml": (38, 39), "tensorrt": (1, 161)},
}
CONVOLUTIONS = {"resnet18": 20, "mobilenetv2": 52, "minilm": 0}


class Case:
    def __init__(self, name):
        self.name, self.path = name, models.fetch(name)
        self.plain = onefold.compile(self.path)
        given = [
            case.inputs() for case in (*models.SPEED_CASES, *models.CORRECTNESS_CASES) if case.model == name
        ]
        self.first, self.odd = (
            [each[port.name] for port in self.plain.inputs] for each in (given[0], given[-1])
        )
        self.shapes = {
            port.name: array.shape for port, array in zip(self.plain.inputs, self.first, strict=True)
        }

    def assert_taken(self, backend, kernels):
        regions = [operators for owner, operators in kernels if owner == backend]
        taken = Counter(op for operators in regions for op in operators)
        assert taken["conv2d"] == CONVOLUTIONS[self.name]
        assert (len(regions), taken.total()) == TAKEN[self.name][backend]


@pytest.fixture(scope="module", params=TAKEN)
def case(request):
    return Case(request.param)


@pytest.mark.parametrize("backend", [pytest.param(name, marks=needs(name)) for name in ("dnnl", "clml")])
def test_pinned_here_and_in_a_new_process(case, backend, tmp_path):
    model = onefold.compile(case.path, shapes=case.shapes, offload=backend)
    assert_agree(model(*case.first), case.plain(*case.first))
    assert_agree(run_in_new_process(model, case.first, tmp_path), case.plain(*case.first))
    case.assert_taken(backend, launches(model))


@pytest.mark.parametrize(
    "backend", [pytest.param(name, marks=needs(name)) for name in ("dnnl", "clml", "tensorrt")]
)
def test_symbolic(case, backend):
    model = onefold.compile(case.path, offload=backend)
    for inputs in case.first, case.odd:
        assert_agree(model(*inputs), case.plain(*inputs))


def test_what_tensorrt_takes(case, cli):
    pins = [f"--shape={name}={'x'.join(map(str, shape))}" for name, shape in case.shapes.items()]
    kernels = cli.json("explain", case.path, "--offload", "tensorrt", *pins)["kernels"]
    case.assert_taken("tensorrt", [(kernel["backend"], kernel["ops"]) for kernel in kernels])


class OnnxRuntime(offload.Backend):
    """Runs the models that were exported for the regions."""

    name = "onnxruntime"

    def __init__(self, exported):
        self.exported = exported

    def compile(self, region):
        return self.exported[region.attrs["symbol"]]

    def load(self, code, constants):
        return lambda *inputs: run_onnx(code, inputs)


@pytest.mark.parametrize("pinned", [True, False])
def test_the_regions_for_tensorrt_in_onnxruntime(case, pinned):
    steps = passes.default_pipeline()
    clean_ups = passes.Sequential(steps[: [step.name for step in steps].index("Offload")])
    module = offload.partition_for_tensorrt(
        clean_ups(ir.from_onnx(case.path, shapes=case.shapes if pinned else None))
    )
    regions = offload.regions(module)
    assert case.name != "resnet18" or len(regions) <= 2
    offload.register(OnnxRuntime(exported_regions(module)))
    try:
        model = onefold.compile(
            module.with_functions({name: f.with_attrs(backend="onnxruntime") for name, f in regions.items()})
        )
    finally:
        offload.unregister("onnxruntime")
    inputs = case.first if pinned else case.odd
    assert_agree(model(*inputs), case.plain(*inputs))
