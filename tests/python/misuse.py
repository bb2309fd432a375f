"""Calls the whole public surface with arguments that fit badly. Run as: misuse.py SEED STEPS.

Any call may raise one of our errors for a user's mistake. Anything else is printed, and fails the run.
"""

import contextlib
import faulthandler
import inspect
import io
import random
import sys
import traceback
import warnings
from collections import Counter, defaultdict

import numpy as np

import onefold
from onefold import ir, ops, passes, pattern

KINDS = ir.Value, ir.Function, ir.Module, ir.Type, ir.Size, passes.Pass, pattern.Pattern, pattern.Entry
ARRAYS = [
    np.ones(shape, dtype) for shape in ((), (0,), (4,), (2, 4)) for dtype in ("float32", "int64", "bool")
]
INTEGERS = [0, 0, 1, 1, 1, 2, 2, 3, 4, -1, -2, -9, 17, 2**62, -(2**63), 2**64]
NAMES = [
    "x",
    "n",
    "main",
    "add",
    "exp",
    "view",
    "if",
    "FuseOps",
    "float32",
    "int64",
    "",
    "?",
    "\udcff",
    "a\0b",
]
RUBBISH = [
    None,
    True,
    0.5,
    float("nan"),
    1j,
    b"x",
    [],
    (),
    {},
    [None],
    {"x": None},
    {1: 2},
    object(),
    Exception,
    ...,
]
RUBBISH += [slice(1, None, -1), np.array(["a"]), [[1], [2, 3]], range(3), *INTEGERS, *NAMES, *ARRAYS]
KEYS = ["axis", "shape", "axes", "index", "primitive", "binds", "max_depth", "name"]
METHODS = "call getitem iter eq hash repr str neg invert add rsub mul truediv floordiv mod matmul lt or"
# Running a model larger than this would test the machine's memory.
MOST_ELEMENTS = 10_000


class Mine(Exception):
    pass


class Fuzzer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pool = defaultdict(list)
        self.outcomes = Counter()
        self.faults = set()
        self.functions = [getattr(m, name) for m in (ir, ops, passes, pattern) for name in m.__all__]
        self.functions = [f for f in self.functions if f not in (ir.save, ir.load, ir.Operand)]
        x, image = ir.parameter("x", ["n", 4]), ir.parameter("image", [1, 2, 4, 4])
        count, flag = ir.parameter("count", [], "int64"), ir.parameter("flag", [], "bool")
        self.values = [x, image, count, flag, ir.constant(ARRAYS[6]), ir.ref(x), ops.split(x, 2, 1)]
        function = ir.Function([x], ops.relu(x + 1))
        self.pool[ir.Value] += self.values
        self.pool[passes.Pass] += map(passes.get, passes.names())
        for start in function, ir.Module(function), x.type, count.type, x.shape[0], pattern.wildcard("x"):
            self.keep(start)
        self.keep(pattern.Entry("a.b", pattern.call("add")))

    def keep(self, result):
        for kind in KINDS:
            if isinstance(result, kind):
                self.pool[kind].append(result)

    def some(self, make):
        return [make() for _ in range(self.random.choice([0, 1, 1, 2, 2, 4]))]

    def callback(self, annotation):
        pick = self.random.choice

        def callback(*arguments, **keywords):
            if self.random.random() < 0.1:
                raise Mine
            if arguments and self.random.random() < 0.5:
                return pick(arguments)
            return self.argument(annotation.rpartition(",")[2] if annotation else "Value")

        return callback

    def argument(self, annotation):
        """Mostly what the annotation asks for, so that calls get past the first check."""
        pick = self.random.choice
        if self.random.random() < 0.12:
            return pick(RUBBISH + [pick(self.pool[kind]) for kind in KINDS])
        if "Callable" in annotation:
            return self.callback(annotation)
        if "Mapping" in annotation:
            return dict(self.some(lambda: (pick(NAMES), self.argument(annotation.partition(",")[2]))))
        if "ShapeLike" in annotation or ("Sequence" in annotation and "int" in annotation):
            return self.some(lambda: pick(INTEGERS + self.pool[ir.Size][:2]))
        if annotation.startswith(("Sequence", "Iterable", "collections.abc")):
            return self.some(lambda: self.argument(annotation.partition("[")[2]))
        if "DTypeLike" in annotation or "dtype" in annotation.partition("|")[0]:
            return pick(["float32", "int64", "bool", "bfloat16", "uint8"])
        wanted = annotation.replace("Operand", "Value").replace("Result", "Value").replace("Graph", "Module")
        if kinds := [kind for kind in KINDS if kind.__name__ in wanted]:
            kind = pick(kinds)
            return pick(self.values if kind is ir.Value and self.random.random() < 0.4 else self.pool[kind])
        simple = {"bool": [True, False], "int": INTEGERS, "float": [0.5, -1.0], "str": NAMES}
        return pick(next((choices for word, choices in simple.items() if word in annotation), RUBBISH))

    def arguments_for(self, function):
        positional, named = [], {}
        for param in inspect.signature(function).parameters.values():
            annotation = inspect.formatannotation(param.annotation).strip("'")
            if param.kind is param.VAR_POSITIONAL:
                positional += self.some(lambda: self.argument(annotation))  # noqa: B023
            elif param.kind is param.VAR_KEYWORD:
                if self.random.random() < 0.5:
                    named[self.random.choice(KEYS)] = self.argument(self.random.choice(["int", "ShapeLike"]))
            elif param.default is param.empty and param.kind is not param.KEYWORD_ONLY:
                positional.append(self.argument(annotation))
            elif param.kind is not param.POSITIONAL_ONLY and (
                param.default is param.empty or self.random.random() < 0.3
            ):
                named[param.name] = self.argument(annotation)
            elif param.kind is param.POSITIONAL_ONLY:
                positional.append(self.callback(""))
        return positional, named

    def attempt(self, label, action):
        try:
            result = action()
        except (onefold.InvalidInput, onefold.InvalidModel, onefold.Unsupported, Mine):
            self.outcomes["refused"] += 1
            return None
        except Exception as error:
            if not is_clear_enough(error):
                place = traceback.extract_tb(error.__traceback__)[-1]
                self.faults.add(f"{label}: {place.name}:{place.lineno}: {error!r:.200}")
            return None
        self.outcomes["accepted"] += 1
        self.keep(result)
        return result

    def call(self, function):
        positional, named = self.arguments_for(function)
        if function is ir.evaluate:
            positional[0] = self.pool[ir.Module][0]
        label = getattr(function, "__qualname__", type(function).__name__)
        result = self.attempt(label, lambda: function(*positional, **named))
        if inspect.isfunction(result):  # A decorator, or a user's operator.
            self.call(result)
        if isinstance(result, passes.PassContext):
            with result:
                self.call(self.random.choice(self.pool[passes.Pass]))

    def call_method(self):
        owner = self.random.choice(self.pool[self.random.choice(KINDS)])
        names = [name for name in dir(owner) if name[0] != "_"] + [f"__{name}__" for name in METHODS.split()]
        name = self.random.choice([name for name in names if name in dir(owner)])
        found = self.attempt(name, lambda: getattr(owner, name))
        if inspect.ismethod(found) and found.__module__.startswith("onefold"):
            self.call(found)

    def run_a_graph(self):
        result = self.random.choice(self.pool[ir.Value][-20:])
        params = ir.free_variables(result)
        function = self.attempt("Function", lambda: ir.Function(params, result))
        if function is None or not all(map(is_small, params + function.nodes)):
            return
        self.keep(module := ir.Module(function))
        mutator = ir.Mutator()
        mutator.visit = self.callback("")
        self.attempt("Mutator", lambda: mutator(module))
        self.attempt("parse", lambda: ir.parse(str(module)))
        inputs = [zeros_for(param) for param in params]
        self.attempt("evaluate", lambda: ir.evaluate(module, *inputs))
        pipeline = self.random.choice([None, self.some(lambda: self.argument("Pass"))])
        self.attempt("compile", lambda: onefold.compile(module, pipeline=pipeline, threads=1)(*inputs))

    def step(self):
        draw = self.random.random()
        if draw < 0.02:
            self.run_a_graph()
        elif draw < 0.35:
            self.call_method()
        else:
            self.call(self.random.choice(self.functions))


def is_clear_enough(error):
    """Python's complaint of a call that fits no signature, and NumPy's of an array in place of a truth."""
    text = str(error)
    return (
        type(error) is TypeError and "argument" in text and "incompatible" not in text
    ) or "ambiguous" in text


def is_small(value):
    if value.op == "loop":  # It may never end.
        return False
    types = [value.type] if value.type.kind == "tensor" else value.type.fields
    sizes = [size for t in types if t.kind == "tensor" for size in t.shape]
    return (
        all(len(str(size)) < 12 for size in sizes)
        and np.prod([n or 1.0 for n in sizes if isinstance(n, int)], dtype=float) < MOST_ELEMENTS
    )


def zeros_for(param):
    if param.type.kind != "tensor":
        return None
    return np.zeros([size if isinstance(size, int) else 3 for size in param.shape], param.dtype)


def main(seed, steps):
    faulthandler.enable()
    warnings.simplefilter("error")
    fuzzer = Fuzzer(seed)
    with contextlib.redirect_stdout(io.StringIO()):
        for _ in range(steps):
            fuzzer.step()
    print(fuzzer.outcomes["accepted"], fuzzer.outcomes["refused"])
    sys.exit("\n".join(sorted(fuzzer.faults)) or 0)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
