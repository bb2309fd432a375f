"""What a call costs, how near fused chains come to the bandwidth, and whether an idle model rests."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import onnx
import onnx.parser
import onnxruntime

import onefold
from results import Chain, SmallGraphs

# 256 MB a tensor, far more than any cache.
_SHAPE = (65536, 1024)
_ROUNDS = 9
_CHAINS = {
    "relu(a * b + a)": "c = Mul(a, b) d = Add(c, a) y = Relu(d)",
    "Row sums of (a - b)^2": "c = Sub(a, b) d = Mul(c, c) y = ReduceSum<axes = [1]>(d)",
    "The greatest abs(a - b)": "c = Sub(a, b) d = Abs(c) y = ReduceMax(d)",
}


def _model(shape: tuple[int, ...], body: str) -> onnx.ModelProto:
    tensor = f"float{list(shape)}"
    return onnx.parser.parse_model(
        f'<ir_version: 8, opset_import: ["": 12]> g ({tensor} a, {tensor} b) => (y) {{ {body} }}'
    )


def _median_seconds(calls: list[Callable[[], object]], repeats: int) -> list[float]:
    def seconds(call: Callable[[], object]) -> float:
        start = time.perf_counter()
        for _ in range(repeats):
            call()
        return (time.perf_counter() - start) / repeats

    return [float(x) for x in np.median([[seconds(call) for call in calls] for _ in range(_ROUNDS)], axis=0)]


def _call_seconds() -> list[float]:
    source = _model((4,), "y = Add(a, b)")
    inputs = dict.fromkeys("ab", np.ones(4, np.float32))
    ours = onefold.compile(source, cache=False)
    theirs = onnxruntime.InferenceSession(source.SerializeToString())
    return _median_seconds([lambda: ours.run(inputs), lambda: theirs.run(None, inputs)], 10_000)


def measure_small_graphs(thread_counts: list[int]) -> SmallGraphs:
    inputs: dict[str, Any] = {
        name: np.full(_SHAPE, value, np.float32) for name, value in (("a", 1), ("b", 2))
    }
    chains = []
    for threads in thread_counts:
        for title, body in _CHAINS.items():
            model = onefold.compile(_model(_SHAPE, body), threads=threads, cache=False)
            out = model.run(inputs)
            (seconds,) = _median_seconds([partial(model.run, inputs, out=out)], 1)
            moved = sum(array.nbytes for array in (inputs | out).values())
            chains.append(Chain(title, threads, moved / seconds / 1e9))
    time.sleep(0.01)
    busy = time.process_time()
    time.sleep(1)
    idle_cpu_s = time.process_time() - busy
    call_s, onnxruntime_call_s = _call_seconds()
    return SmallGraphs(call_s, onnxruntime_call_s, idle_cpu_s, chains)
