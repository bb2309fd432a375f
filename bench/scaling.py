"""Shows that the graph pipeline's time grows in step with the graph.

Times the default pipeline, in CPU seconds, on graphs of two sizes. The exit status is 1 if ten times the
nodes take more than fifteen times as long.
"""

import argparse
import multiprocessing
import sys
import time
from collections.abc import Callable, Iterator

from onefold import ir, passes

SMALL = 10_000
LARGE = 100_000
MOST_RATIO = 15
UNARY = ("sin", "relu", "tanh", "sigmoid")


def chain(nodes: int) -> Iterator[str]:
    for i in range(nodes):
        yield f"{UNARY[i % len(UNARY)]}(%{i})"


def diamonds(nodes: int) -> Iterator[str]:
    for top in range(0, nodes, 4):
        yield from (f"sin(%{top})", f"tanh(%{top})", f"relu(%{top + 2})", f"add(%{top + 1}, %{top + 3})")


def wide(nodes: int) -> Iterator[str]:
    """Branches that all read the input, each with a constant of its own, and one node that joins them."""
    tops = range(0, nodes, 3)
    for top in tops:
        yield from (f"float32({top + 2})", f"multiply(%0, %{top + 1})", f"tanh(%{top + 2})")
    yield f"concat({', '.join(f'%{top + 3}' for top in tops)}, axis=0)"


SHAPES: dict[str, Callable[[int], Iterator[str]]] = {"chain": chain, "diamonds": diamonds, "wide": wide}


def build(shape: str, nodes: int) -> ir.Module:
    lines = [f'%{i} = {value} from "node{i}"' for i, value in enumerate(SHAPES[shape](nodes), 1)]
    return ir.parse("\n".join(["function main(%0: float32[n, 16]) {", *lines, f"return %{len(lines)} }}"]))


def time_passes(shape: str, nodes: int) -> dict[str, float]:
    module = build(shape, nodes)
    seconds: dict[str, float] = {}
    for step in passes.default_pipeline():
        start = time.process_time()
        module = passes.Sequential([step])(module)
        seconds[step.name] = seconds.get(step.name, 0) + time.process_time() - start
    return seconds


def best_of(repeats: int, shape: str) -> list[dict[str, float]]:
    """The two sizes take turns. Each run has a new process, as a compile has, and so a heap of its own."""
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        runs = [pool.apply(time_passes, (shape, nodes)) for nodes in [SMALL, LARGE] * repeats]
    return [min(runs[size::2], key=lambda seconds: sum(seconds.values())) for size in range(2)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3, help="the fastest run counts")
    parser.add_argument("--passes", action="store_true", help="show each pass too")
    arguments = parser.parse_args()

    print(f"{'graph':<28}{SMALL:>10,} nodes{LARGE:>10,} nodes{'ratio':>8}")
    worst = 0.0
    for shape in SHAPES:
        small, large = best_of(max(arguments.repeats, 1), shape)
        rows = [(shape, sum(small.values()), sum(large.values()))]
        if arguments.passes:
            rows += [(f"  {name}", small[name], large[name]) for name in small]
        for label, first, second in rows:
            print(
                f"{label:<28}{first:>14.3f} s{second:>14.3f} s{second / max(first, 1e-9):>8.1f}", flush=True
            )
        worst = max(worst, rows[0][2] / rows[0][1])
    return int(worst > MOST_RATIO)


if __name__ == "__main__":
    sys.exit(main())
