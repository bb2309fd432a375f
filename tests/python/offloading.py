"""What the tests of the back ends share."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import onefold
from compare import onnxruntime_outputs
from onefold import ir, offload, passes

RNG = np.random.default_rng(0)


def needs(backend):
    """Skips a test, with the reason, where the back end cannot run."""
    reason = offload.missing(backend)
    return pytest.mark.skipif(reason is not None, reason=f"{backend}: {reason}")


def weights(*shape, dtype="float32"):
    return ir.constant(RNG.uniform(0.25, 1, shape).astype(dtype) * RNG.choice([-1, 1], shape).astype(dtype))


def statistics(channels, dtype="float32"):
    """The four parameters of a batch norm."""
    return [ir.constant(RNG.uniform(0.5, 1, channels).astype(dtype)) for _ in range(4)]


def x(*shape, dtype="float32"):
    return ir.parameter(f"x{RNG.integers(1 << 60)}", shape, dtype)


def function_of(*results):
    result = results[0] if len(results) == 1 else ir.make_tuple(*results)
    return ir.Function(ir.free_variables(result), result)


def inputs_for(function, **sizes):
    shapes = [[sizes.get(str(size), size) for size in param.shape] for param in function.params]
    return [
        (RNG.uniform(-2, 2, shape) * (1 if np.dtype(param.dtype).kind in "fV" else 50)).astype(param.dtype)
        for shape, param in zip(shapes, function.params, strict=True)
    ]


def launches(model):
    return [(kernel["backend"], kernel["ops"]) for kernel in model.explain()["kernels"]]


def composites(table, result):
    """The names of the entries that take parts of the graph, and the operators that are left."""
    nodes = passes.FuseOpsByPattern(table)(function_of(result)).main.nodes
    return [
        node.attrs["callee"].attrs["composite"] if node.op == "call" else node.op
        for node in nodes
        if node.op != "constant"
    ]


def declined(table, result):
    """The pairs of an entry and what it needs, as `explain` gives them."""
    model = onefold.compile(function_of(result), pipeline=[passes.FuseOpsByPattern(table)])
    return [(decline["entry"], decline["needs"]) for decline in model.explain()["declined"]]


def every_reason(table):
    return {(entry.name, need) for entry in table for need in entry.needs}


def assert_agree(actual, expected, bound=1e-4):
    """Integers exactly, and floats within `bound` of the largest magnitude."""
    for found, wanted in zip(actual, expected, strict=True):
        assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape)
        if wanted.dtype.kind in "biu":
            np.testing.assert_array_equal(found, wanted)
        else:
            exact = wanted.astype("float64")
            largest = np.abs(exact[np.isfinite(exact)]).max(initial=0)
            np.testing.assert_allclose(found.astype("float64"), exact, rtol=0, atol=bound * largest)


def exported_regions(module):
    """By name, the ONNX models that "tensorrt" makes of a partitioned module's regions, once checked."""
    callees = [
        node.attrs["callee"] for node in passes.get("RunCodegen")(module).main.nodes if node.op == "call"
    ]
    models = {f.attrs["symbol"]: f.attrs["code"].tobytes() for f in callees}
    for model in models.values():
        onnx.checker.check_model(model, full_check=True)
    return models


def run_onnx(model, inputs):
    named = {f"input_{i}": array for i, array in enumerate(inputs)}
    return list(onnxruntime_outputs(onnx.load_from_string(model), [named])[0].values())


def run_in_new_process(model, inputs, folder):
    """Saves the model, and runs it with the command."""
    command = Path(onefold._core.__file__).parents[2] / "bin" / "onefold"
    model.save(folder / "model.fold")
    np.savez(
        folder / "in.npz", **{port.name: array for port, array in zip(model.inputs, inputs, strict=True)}
    )
    subprocess.run(
        [command, "run", "model.fold", "--inputs", "in.npz", "-o", "out.npz"],
        cwd=folder,
        check=True,
        timeout=900,
    )
    with np.load(folder / "out.npz") as outputs:
        return [outputs[port.name] for port in model.outputs]


def python(code, **options):
    """What a new interpreter prints."""
    result = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, timeout=300, **options
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()
