"""Misuse from Python raises, and never ends the interpreter."""

import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from onefold import InvalidInput, Unsupported, ir, ops, passes, pattern

PROLOGUE = """
import onefold, sys, threading
from onefold import ir, ops, passes, pattern
x = ir.parameter("x", [4])
"""


def python(*arguments):
    result = subprocess.run(
        [sys.executable, *map(str, arguments)], capture_output=True, text=True, timeout=900
    )
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def script(text):
    return python("-c", PROLOGUE + textwrap.dedent(text))


@pytest.mark.parametrize(
    "seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.full) for seed in range(2, 20))]
)
def test_random_misuse(seed):
    accepted, refused = map(int, python(Path(__file__).with_name("misuse.py"), seed, 5000).split())
    assert min(accepted, refused) > 1000


def test_a_chain_of_a_million_nodes():
    assert script("""
        value = x
        for _ in range(1_000_000):
            value = value.with_inputs(value) if value is not x else -x
        function = ir.Function([x], value)
        print(len(function.nodes), ir.structural_equal(function, function), ir.free_variables(value) == (x,))
        del function, value
        """) == "1000000 True True\n"  # fmt: skip


X = ir.parameter("x", ["n"])


@pytest.mark.parametrize(
    ("start", "grow"),
    [
        (X, ir.make_tuple),
        (X, ir.ref),
        (X, lambda value: ops.expand_dims(value, 0)),
        (X.type, lambda held: ir.tuple_type(held, held)),
        (ir.size("n"), lambda size: ir.min_size(size * 2, ir.size("m"))),
        (ir.Function([X], X), lambda function: ir.Function([X], function(X))),
        (pattern.wildcard(), lambda inner: -inner),
        (passes.get("FuseOps"), lambda inner: passes.Sequential([inner])),
    ],
)
def test_endless_nesting_is_refused(start, grow):
    with pytest.raises((InvalidInput, Unsupported)):
        for _ in range(10_000):
            start = grow(start)


def test_endless_recursion_through_the_compiler_is_refused():
    assert "nested more than" in script("""
        sys.setrecursionlimit(10**6)
        again = passes.module_pass(lambda module: again(module))
        try:
            again(ir.Function([x], x))
        except onefold.InvalidInput as error:
            print(error)
        """)


def test_an_object_that_was_never_made_is_refused():
    for kind in ir.Value, ir.Module, ir.Type, ir.Size, passes.Pass:
        with pytest.raises(InvalidInput):
            repr(object.__new__(kind))
    with pytest.raises(InvalidInput, match="not directly"):
        ir.Value()


def test_callbacks_may_be_held_and_running_at_exit():
    assert script("""
        own = ops.define(lambda x: x + 1, name="own")
        pattern.register(pattern.Entry("own.any", pattern.call("own").where(print), print))
        started = threading.Barrier(3)

        def work(job):
            job()
            started.wait()
            while True:
                job()

        slow = passes.module_pass(lambda module: sum(range(10**5)) and module)
        function = ir.Function([x], own(x))
        for job in lambda: passes.Sequential([slow, "ExpandUserOps"])(function), lambda: ir.verify(function):
            threading.Thread(target=work, args=[job], daemon=True).start()
        started.wait()
        print("done")
        """) == "done\n"  # fmt: skip


def test_other_threads_run_during_a_compile_and_may_compile_too():
    assert script("""
        import numpy as np
        from concurrent.futures import ThreadPoolExecutor

        both = threading.Barrier(2)
        twice = ops.define(lambda x: x * 2, name="twice")

        @passes.module_pass
        def meet(module):
            both.wait(60)
            return module

        def run(level):
            # At level 0 the weight is expanded and computed by the compiler's own threads.
            function = ir.Function([x], x + twice(np.ones(4, "float32")))
            model = onefold.compile(function, opt_level=level, pipeline=[meet, *passes.default_pipeline()])
            return model(np.ones(4, "float32"))[0].tolist()

        with ThreadPoolExecutor(2) as pool:
            print(*pool.map(run, [0, 3]))
        """) == "[3.0, 3.0, 3.0, 3.0] [3.0, 3.0, 3.0, 3.0]\n"  # fmt: skip
