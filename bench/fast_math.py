"""Times each function of --fast-math beside its exact form, on one thread and on data that stays in cache.

    .venv/bin/python bench/fast_math.py

The two forms take turns, and each keeps its best round. The times include the call from Python.
"""

import argparse
import time
from collections.abc import Callable

import numpy as np
import numpy.typing as npt
from onnx import TensorProto, helper

import onefold

OPERATORS = ("Exp", "Erf", "Tanh", "Softmax", "Sigmoid", "Gelu")
CALLS_IN_A_ROUND = 20
CACHE_LINE = 64


def aligned(shape: tuple[int, int]) -> npt.NDArray[np.float32]:
    room = np.empty(4 * shape[0] * shape[1] + CACHE_LINE, np.uint8)
    start = -room.ctypes.data % CACHE_LINE
    return room[start : start - CACHE_LINE].view(np.float32).reshape(shape)


def prepared(
    op: str, x: npt.NDArray[np.float32], y: npt.NDArray[np.float32], target: str, fast: bool
) -> Callable[[], object]:
    ports = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, x.shape)] for name in "xy"]
    graph = helper.make_graph([helper.make_node(op, ["x"], ["y"])], op, ports[0], ports[1])
    source = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)])
    model = onefold.compile(source, target=target, fast_math=fast, threads=1, cache=False)
    inputs, outputs = {"x": x}, {"y": y}
    return lambda: model.run(inputs, out=outputs)


def seconds_per_call(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    for _ in range(CALLS_IN_A_ROUND):
        call()
    return (time.perf_counter() - start) / CALLS_IN_A_ROUND


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--rows", type=int, default=64)
    parser.add_argument("--columns", type=int, default=1024, help="the length of softmax's rows")
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--target", default="host")
    arguments = parser.parse_args()

    x, y = (aligned((arguments.rows, arguments.columns)) for _ in range(2))
    x[...] = np.random.default_rng(0).normal(0, 2, x.shape)
    print(f"float32{list(x.shape)}, target {arguments.target}")
    print(f"{'':8} {'exact µs':>9} {'fast µs':>9} {'gain':>6}")
    for op in OPERATORS:
        forms = [prepared(op, x, y, arguments.target, fast) for fast in (False, True)]
        exact, fast = np.min(
            [[seconds_per_call(form) for form in forms] for _ in range(arguments.rounds)], axis=0
        )
        print(f"{op:8} {exact * 1e6:9.1f} {fast * 1e6:9.1f} {exact / fast:5.2f}x")


if __name__ == "__main__":
    main()
