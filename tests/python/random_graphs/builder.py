"""Grows a graph. ONNX Runtime runs each node as it is added, which gives the shapes and proves it valid.

Each node also runs on slightly disturbed inputs. One that magnifies the disturbance is rejected, so that
rounding never explains a difference between engines.
"""

import random

import numpy as np

from onnx_text import unoptimised_session

from .case import Case, Node, Value, is_fixed

MOST_ELEMENTS = 60_000
ROUNDING = 3e-7
WINOGRAD_ROUNDING = 4e-6
MOST_DISTURBANCE = 3e-5
MARGIN = 1e-4  # How far an inexact value must be from a step of a discontinuous function.

DISCONTINUOUS = {"Cast", "Ceil", "Equal", "Floor", "Greater", "LessOrEqual", "Round", "Sign"}
EXACT = DISCONTINUOUS | {
    *("Abs", "Clip", "Concat", "DepthToSpace", "Expand", "Flatten", "Gather", "GlobalMaxPool", "Identity"),
    *("Max", "MaxPool", "Min", "Neg", "Pad", "ReduceMax", "ReduceMin", "Relu", "Reshape", "Slice"),
    *("SpaceToDepth", "Split", "Squeeze", "Tile", "Transpose", "Trilu", "Unsqueeze", "Where"),
}


class Rejected(Exception):
    """The step does not suit the graph as it stands."""


def require(condition):
    if not condition:
        raise Rejected


def magnitude(array):
    return float(np.abs(array.astype(np.float64)).max(initial=0))


class Builder(random.Random):
    def __init__(self, seed):
        super().__init__(seed)
        self.numbers = np.random.default_rng(seed)
        self.run_count = self.choice([1, 1, 2])
        self.allows_zero = self.chance(0.1)
        self.nodes = []
        self.values = []  # Those that later steps may read.
        self._names = 0

    def chance(self, probability):
        return self.random() < probability

    def size(self, most=9, fewest=1):
        if self.allows_zero and self.chance(0.15):
            return 0
        return self.randint(fewest, most)

    def free_size(self, most=9, fewest=1):
        """As `size`, but it may be symbolic."""
        sizes = tuple(self.size(most, fewest) for _ in range(self.run_count))
        return sizes if len(set(sizes)) > 1 and self.chance(0.6) else sizes[0]

    def axis(self, value):
        require(value.rank > 0)
        return self.randrange(-value.rank, value.rank)

    def constant(self, data, dtype=None):
        return Value(self._name(), [np.asarray(data, dtype)] * self.run_count, is_constant=True)

    def ints(self, data):
        return self.constant(data, np.int64)

    def input(self, shape, dtype=np.float32, scale=1.0):
        shapes = [[size if is_fixed(size) else size[run] for size in shape] for run in range(self.run_count)]
        return Value(self._name(), [self._data(sizes, dtype, scale) for sizes in shapes])

    def weight(self, shape, dtype=np.float32, scale=1.0):
        """Usually a constant, where the shape allows that."""
        if all(map(is_fixed, shape)) and self.chance(0.8):
            return self.constant(self._data(shape, dtype, scale))
        return self.input(shape, dtype, scale)

    def pick(self, suits=lambda value: True):
        """A value of the graph, more likely a recent one."""
        candidates = [value for value in self.values if suits(value)]
        require(candidates)
        return candidates[-1] if self.chance(0.65) else self.choice(candidates)

    def pick_float(self, least_rank=0):
        return self.pick(lambda value: value.dtype == np.float32 and value.rank >= least_rank)

    def add(self, op, *inputs, **attributes):
        return self.add_many(op, 1, *inputs, **attributes)[0]

    def add_many(self, op, count, *inputs, **attributes):
        node = Node(op, list(inputs), [Value(self._name(), []) for _ in range(count)], attributes)
        evaluate = self._evaluator(node)
        for value, runs in zip(node.outputs, evaluate(lambda value: value.runs), strict=True):
            require(all(array.size <= MOST_ELEMENTS and magnitude(array) < 1e4 for array in runs))
            value.runs = runs
        if op in DISCONTINUOUS:
            self._require_margin(node, evaluate)
        elif node.outputs[0].dtype.kind == "f":
            self._disturb(node, evaluate)
        self.nodes.append(node)
        self.values += node.outputs
        return node.outputs

    def _name(self):
        self._names += 1
        return f"v{self._names}"

    def _data(self, shape, dtype, scale):
        require(np.prod(shape) <= MOST_ELEMENTS)
        data, kind = self.numbers.standard_normal(shape), np.dtype(dtype).kind
        data = {"b": data > 0, "f": data * scale, "i": data * 5, "u": abs(data) * 5}[kind]
        return np.asarray(data).astype(dtype)

    def _evaluator(self, node):
        case = Case([node], node.outputs)
        for value in node.outputs:
            value.runs = [None] * self.run_count
        try:
            session = unoptimised_session(case.model())
        except Exception as error:  # ONNX Runtime's errors have no base of their own.
            raise Rejected from error

        def evaluate(runs_of):
            given = {value.name: runs_of(value) for value in case.inputs()}
            feeds = [{name: np.asarray(runs[run]) for name, runs in given.items()} for run in case.runs]
            try:
                return [list(runs) for runs in zip(*(session.run(None, x) for x in feeds), strict=True)]
            except Exception as error:
                raise Rejected from error

        return evaluate

    def _require_margin(self, node, evaluate):
        inexact = [value for value in node.inputs if value.disturbed]
        require(len(inexact) <= 1)
        for shift in [-MARGIN, MARGIN] if inexact else []:

            def shifted(value, shift=shift):
                return [x + shift * max(magnitude(x), 1) if value.disturbed else x for x in value.runs]

            require(all(map(np.array_equal, evaluate(shifted)[0], node.outputs[0].runs)))

    def _disturb(self, node, evaluate):
        inputs = [value for value in node.inputs if value and value.dtype.kind == "f"]
        if node.op in EXACT and not any(value.disturbed for value in inputs):
            return
        rounding = 0 if node.op in EXACT else WINOGRAD_ROUNDING if node.op == "Conv" else ROUNDING
        results = evaluate(lambda value: value.disturbed or value.runs)
        for value, runs in zip(node.outputs, results, strict=True):
            value.disturbed = []
            for run, array in enumerate(runs):
                # A sum that cancels keeps the error of its terms.
                scale = max(1, magnitude(array), *(magnitude(source.runs[run]) for source in inputs))
                noise = self.numbers.choice([-1.0, 1.0], array.shape) * rounding * scale
                value.disturbed.append(np.asarray(array + noise, array.dtype))
                error = magnitude(value.disturbed[run] - value.runs[run])
                require(error <= MOST_DISTURBANCE * magnitude(value.runs[run]))
