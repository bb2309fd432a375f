"""Runs a case in each of Onefold's ways, and compares the results with ONNX Runtime's."""

import itertools
import math
import multiprocessing
from dataclasses import dataclass

import numpy as np

import onefold

from .builder import magnitude
from .fence import fenced

BOUND = 1e-4  # Relative to an output's largest magnitude.
MOST_EVALUATED_PRODUCTS = 1_000_000  # The reference evaluator is slow.
PATIENCE_S = 300
ENGINES = ["-O3", "-O0", "evaluator"]


class Crash(Exception):
    pass


@dataclass(frozen=True)
class Fault:
    engine: str
    kind: str
    detail: str


def isolated(function, *arguments):
    """Calls it in a child process, so that a crash or a hang is a finding like any other."""
    context = multiprocessing.get_context("fork")
    reader, writer = context.Pipe(duplex=False)
    child = context.Process(target=lambda: writer.send(function(*arguments)))
    child.start()
    writer.close()
    try:
        if not reader.poll(PATIENCE_S):
            raise Crash(f"no answer in {PATIENCE_S} s")
        return reader.recv()
    except EOFError:
        child.join()
        raise Crash(f"exit code {child.exitcode}") from None
    finally:
        child.kill()
        child.join()


def products(case):
    """About how many multiplications its contractions take."""
    total = 0
    for node in case.nodes:
        if node.op in ("MatMul", "Gemm", "Conv", "ConvTranspose"):
            for run in case.runs:
                left, right = (value.runs[run].shape for value in node.inputs[:2])
                depth = math.prod(right[1:]) if node.op.startswith("Conv") else left[-1]
                total += node.outputs[0].runs[run].size * depth
    return total


def difference(found, value, run):
    wanted = value.runs[run]
    if (found.dtype, found.shape) != (wanted.dtype, wanted.shape):
        return f"is {found.dtype}{list(found.shape)}, not {wanted.dtype}{list(wanted.shape)}"
    if np.array_equal(found, wanted):
        return None
    error = magnitude(found.astype(np.float64) - wanted)
    if value.disturbed and error <= BOUND * magnitude(wanted):
        return None
    return f"is off by {error:.3g}, where the largest magnitude is {magnitude(wanted):.3g}"


def runner(case, engine):
    if engine == "evaluator":
        module = onefold.ir.from_onnx(case.model())
        return lambda *inputs: onefold.ir.evaluate(module, *inputs)
    return onefold.compile(
        case.model(), opt_level=int(engine[-1]), target=case.target, threads=2, cache=False
    )


def first_fault(case, engines):
    for engine in engines:
        if engine == "evaluator" and products(case) > MOST_EVALUATED_PRODUCTS:
            continue
        try:
            model = runner(case, engine)
            for run, at_end in itertools.product(
                case.runs, [True] if engine == "evaluator" else [True, False]
            ):
                inputs = [fenced(array, at_end) for array in case.feed(run).values()]
                for found, value in zip(model(*inputs), case.outputs, strict=True):
                    if detail := difference(found, value, run):
                        return Fault(engine, "difference", f"{value.name} in run {run} {detail}")
        except onefold.Error as error:
            return Fault(engine, type(error).__name__, str(error))
    return None


def judge(case, engines=ENGINES):
    """The first fault, or None."""
    try:
        return isolated(first_fault, case, engines)
    except Crash as crash:
        fault = Fault(engines[0], "crash", str(crash))
    if len(engines) == 1:
        return fault
    return next(filter(None, (judge(case, [engine]) for engine in engines)), fault)
