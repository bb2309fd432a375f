"""Counts the node tests of the installed onnx package that each engine passes.

Each model is run unchanged, and judged by the comparison and the tolerances of ONNX's own test runner. The
cases run in child processes, since an engine may crash or hang on one.
"""

import argparse
import importlib
import json
import multiprocessing
import os
import signal
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import cache
from multiprocessing.connection import Connection
from typing import Any, Literal

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases
from onnx.backend.test.case.test_case import TestCase
from onnx.backend.test.runner import Runner

SECONDS_FOR_A_CASE = 120

Verdict = Literal["right", "wrong", "error", "crash"]
Run = Callable[[list[Any]], Sequence[Any]]
Engine = Callable[[onnx.ModelProto], Run]


@dataclass(frozen=True)
class Outcome:
    verdict: Verdict
    detail: str = ""


@cache
def all_cases() -> list[TestCase]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return list(collect_testcases(None))


def model_of(case: TestCase) -> onnx.ModelProto:
    assert case.model is not None
    return case.model


def is_numeric(case: TestCase) -> bool:
    """Whether the case is without strings, images and training."""
    graph = model_of(case).graph
    types = {port.type.tensor_type.elem_type for port in (*graph.input, *graph.output)}
    return onnx.TensorProto.STRING not in types and not any(
        node.op_type == "ImageDecoder" or node.domain.endswith("training") or "training" in case.name
        for node in graph.node
    )


def as_value(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [as_value(item) for item in value]
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    return None if value is None else np.asarray(value)


def assert_similar(found: Any, wanted: Any, rtol: float, atol: float) -> None:
    if wanted is None:
        assert found is None, "expected an empty optional"
    elif isinstance(wanted, list):
        assert isinstance(found, list), "expected a sequence"
        assert len(found) == len(wanted), f"expected {len(wanted)} values, not {len(found)}"
        for one, other in zip(found, wanted, strict=True):
            assert_similar(one, other, rtol, atol)
    else:
        assert isinstance(found, np.ndarray), "expected a tensor"
        Runner.assert_similar_outputs([wanted], [found], rtol, atol)


def onefold_engine(**options: Any) -> Engine:
    backend = importlib.import_module("onefold.backend")
    return lambda model: backend.prepare(model, threads=1, cache=False, **options).run


def onnxruntime_engine() -> Engine:
    # Otherwise it refuses the newest opsets outright.
    os.environ["ALLOW_RELEASED_ONNX_OPSET_ONLY"] = "0"
    importlib.import_module("onnxruntime").set_default_logger_severity(4)
    backend = importlib.import_module("onnxruntime.backend")
    return lambda model: backend.prepare(model, intra_op_num_threads=1).run


def tvm_engine() -> Engine:
    tvm = importlib.import_module("tvm")
    frontend = importlib.import_module("tvm.relax.frontend.onnx")

    def to_tvm(value: Any) -> Any:
        return [to_tvm(item) for item in value] if isinstance(value, list) else tvm.runtime.tensor(value)

    def from_tvm(value: Any) -> Any:
        if isinstance(value, tvm.runtime.ShapeTuple):
            return np.array(list(value), np.int64)
        if isinstance(value, int | float):
            return np.asarray(value)
        return value.numpy() if hasattr(value, "numpy") else [from_tvm(item) for item in value]

    def prepare(model: onnx.ModelProto) -> Run:
        module = tvm.relax.transform.DecomposeOpsForInference()(frontend.from_onnx(model))
        main = tvm.relax.VirtualMachine(tvm.compile(module, target="llvm"), tvm.cpu())["main"]

        def run(inputs: list[Any]) -> Any:
            result = from_tvm(main(*map(to_tvm, inputs)))
            return [result] if len(model.graph.output) == 1 else result

        return run

    return prepare


ENGINES: dict[str, Callable[[], Engine]] = {
    "onefold": onefold_engine,
    "onnxruntime": onnxruntime_engine,
    "tvm": tvm_engine,
}


def judge(engine: Engine, case: TestCase) -> Outcome:
    def described(verdict: Verdict, error: Exception) -> Outcome:
        return Outcome(verdict, f"{type(error).__name__}: {' '.join(str(error).split())[:400]}")

    data_sets = [(as_value(inputs), as_value(outputs)) for inputs, outputs in case.data_sets or []]
    try:
        run = engine(model_of(case))
        found = [as_value(run(inputs)) for inputs, _ in data_sets]
    except Exception as error:
        return described("error", error)
    try:
        assert_similar(found, [outputs for _, outputs in data_sets], case.rtol, case.atol)
    except AssertionError as error:
        return described("wrong", error)
    return Outcome("right")


def _judge_all(engine: Engine, cases: Sequence[TestCase], parent: Connection) -> None:
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    for case in cases:
        signal.alarm(SECONDS_FOR_A_CASE)
        parent.send(judge(engine, case))


def outcomes(engine: Engine, cases: Sequence[TestCase]) -> Iterator[tuple[TestCase, Outcome]]:
    context = multiprocessing.get_context("fork")
    done = 0
    while done < len(cases):
        ours, theirs = context.Pipe(duplex=False)
        child = context.Process(target=_judge_all, args=(engine, cases[done:], theirs), daemon=True)
        child.start()
        theirs.close()
        try:
            for case in cases[done:]:
                done += 1
                yield case, ours.recv()
        except EOFError:
            child.join()
            yield case, Outcome("crash", f"the process ended with status {child.exitcode}")
        child.join()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engines", nargs="+", choices=ENGINES)
    parser.add_argument("--only", nargs="+", default=["*"], metavar="PATTERN", help="names of cases")
    parser.add_argument("--list", action="store_true", help="print each case that fails, and why")
    parser.add_argument("--output", help="a JSON file for the outcome of every case")
    arguments = parser.parse_args()
    cases = [case for case in all_cases() if any(fnmatch(case.name, name) for name in arguments.only)]
    print(f"onnx {onnx.__version__}: {len(cases)} cases, {sum(map(is_numeric, cases))} of them numeric")
    record: dict[str, dict[str, tuple[str, str]]] = {}
    for name in arguments.engines:
        counts: Counter[str] = Counter()
        for case, outcome in outcomes(ENGINES[name](), cases):
            counts[outcome.verdict] += 1
            counts["numeric"] += outcome.verdict == "right" and is_numeric(case)
            record.setdefault(name, {})[case.name] = (outcome.verdict, outcome.detail)
            if arguments.list and outcome.verdict != "right":
                print(f"  {case.name}: {outcome.verdict}: {outcome.detail}", flush=True)
        print(
            f"{name} {importlib.import_module(name).__version__}: "
            f"{counts['right']} right ({counts['numeric']} numeric), {counts['wrong']} wrong, "
            f"{counts['error']} errors, {counts['crash']} crashes"
        )
    if arguments.output:
        with open(arguments.output, "w") as file:
            json.dump(record, file, indent=1)


if __name__ == "__main__":
    main()
