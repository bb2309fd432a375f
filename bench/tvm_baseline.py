"""Compiles a model with Apache TVM's default, untuned pipeline, and times one run.

TVM runs in a child process, since it may crash or take very long: this file is also that child's program.
"""

import importlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

from model_inputs import Inputs
from results import TvmResult

PATIENCE_S = 180


def measure_tvm(path: Path, inputs: Inputs, threads: int) -> TvmResult:
    with tempfile.TemporaryDirectory(prefix="onefold-bench-") as scratch:
        arrays: dict[str, Any] = dict(inputs)
        np.savez(Path(scratch) / "inputs.npz", **arrays)
        try:
            child = subprocess.run(
                [sys.executable, __file__, path, Path(scratch) / "inputs.npz"],
                env=os.environ | {"TVM_NUM_THREADS": str(threads)},
                capture_output=True,
                text=True,
                timeout=PATIENCE_S,
                check=False,
            )
        except subprocess.TimeoutExpired:
            return TvmResult(failure=f"no answer in {PATIENCE_S} s")
    if child.returncode != 0:
        return TvmResult(failure=f"exit status {child.returncode}")
    return TvmResult(**json.loads(child.stdout.splitlines()[-1]))


def _compile_and_run(path: str, inputs: Inputs) -> dict[str, object]:
    tvm = importlib.import_module("tvm")
    frontend = importlib.import_module("tvm.relax.frontend.onnx")
    start = time.perf_counter()
    model = onnx.load(path)
    module = frontend.from_onnx(model, shape_dict={name: list(x.shape) for name, x in inputs.items()})
    module = tvm.relax.transform.DecomposeOpsForInference()(module)
    target = tvm.target.Target({"kind": "llvm", "mcpu": tvm.target.codegen.llvm_get_system_cpu()})
    main = tvm.relax.VirtualMachine(tvm.compile(module, target=target), tvm.cpu())["main"]
    compiled = time.perf_counter()
    result = main(
        *(tvm.runtime.tensor(inputs[port.name]) for port in model.graph.input if port.name in inputs)
    )
    finished = time.perf_counter()

    found = (result if hasattr(result, "numpy") else result[0]).numpy()
    expected = onnxruntime.InferenceSession(path).run(None, inputs)[0]
    if found.shape != expected.shape or not np.abs(found - expected).max() <= 1e-3 * np.abs(expected).max():
        return {"failure": "wrong answer"}
    return {"version": tvm.__version__, "compile_s": compiled - start, "run_ms": 1000 * (finished - compiled)}


def main() -> None:
    try:
        outcome = _compile_and_run(sys.argv[1], dict(np.load(sys.argv[2])))
    except Exception as error:  # TVM's importer and compiler have no common error class.
        outcome = {"failure": f"{type(error).__name__}: {' '.join(str(error).split())[:80]}"}
    print(json.dumps(outcome))


if __name__ == "__main__":
    main()
