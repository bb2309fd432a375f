"""Users' back ends, and questions about all of them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

from numpy.typing import NDArray

from .._core import ir as core
from .._errors import InvalidInput, brief
from .._handle import as_list, as_names, expect, expect_callable
from ..ir import Function, Module
from ..ir._function import as_module
from ..pattern import Entry

Array = NDArray[Any]
Runner = Callable[..., Array | Sequence[Array]]
Stored = tuple[bytes, tuple[Array, ...]]


class Backend(ABC):
    """Subclass it, and give an instance to `register`.

    Attributes:
        name: What `offload=` calls it.
        operators: It takes the nodes of these operators.
        table: Or else the matches of these entries, each named "name.something". Earlier ones win.
    """

    __module__ = "onefold.offload"
    name: str
    operators: Sequence[str] = ()
    table: Sequence[Entry] = ()

    @abstractmethod
    def compile(self, region: Function) -> bytes | tuple[bytes, Sequence[Array]]:
        """Gives the code for a region, and perhaps constants. Both are saved with the model.

        Each match of the table is a node "call", whose callee has the entry's name as its attribute
        "composite": see also `inline_composites`.
        """

    @abstractmethod
    def load(self, code: bytes, constants: tuple[Array, ...]) -> Runner:
        """Gives a function from the region's inputs to its result, or to the tuple of its results.

        One thread at a time calls it. The inputs are read-only, and hold their values only during the call.
        """

    def missing(self) -> str | None:
        """What this machine lacks to run it, in a sentence; None if nothing."""
        return None


# The compiler holds Python's functions weakly.
_hooks: dict[str, object] = {}


def runtime_hooks(
    load: Callable[[bytes, tuple[Array, ...]], Runner], lack: Callable[[], str | None]
) -> tuple[Callable[[Stored], object], Callable[[], str]]:
    """The two functions in the form that the runtime calls."""

    def load_region(stored: Stored) -> Callable[[tuple[Array, ...]], Sequence[Array]]:
        run = expect_callable(load(*stored), "what a back end's load gives")

        def run_region(inputs: tuple[Array, ...]) -> Sequence[Array]:
            results = run(*inputs)
            return results if isinstance(results, tuple | list) else [results]  # type: ignore[list-item]

        return run_region

    return load_region, lambda: lack() or ""


def register(backend: Backend) -> None:
    """Adds a back end for the whole process, in the place of any earlier one of yours with its name.

    A saved model that uses it loads only where it has been registered.
    """
    expect(backend, Backend, "the back end")  # type: ignore[type-abstract]
    name = expect(getattr(backend, "name", None), str, "its name")
    entries = as_list(backend.table, "the table")

    def generate(region: Function) -> tuple[bytes, list[Array]]:
        made = backend.compile(region)
        code, constants = made if isinstance(made, tuple) and len(made) == 2 else (made, ())
        if not isinstance(code, bytes):
            raise InvalidInput(f"compile must give bytes, or bytes and a list of arrays; not {brief(made)}")
        return code, as_list(constants, "the constants")

    load, lack = runtime_hooks(backend.load, backend.missing)
    core.register_backend(name, entries, as_names(backend.operators, "operators"), generate, load, lack)
    _hooks[name] = entries, generate, load, lack


def unregister(name: str) -> None:
    """Removes a back end of yours. Models that are loaded go on working."""
    core.unregister_backend(name)
    _hooks.pop(name, None)


def available() -> list[str]:
    """The names of the back ends that can compile and run on this machine. To find out, it loads them."""
    return [name for name in core.backend_names() if missing(name) is None]


def missing(name: str) -> str | None:
    """Why a back end is not available; None if it is."""
    return core.backend_missing(name) or None


def table(name: str) -> list[Entry]:
    """A back end's table, as `passes.FuseOpsByPattern` takes it."""
    return list(core.backend_table(name))


def regions(module: Module) -> dict[str, Function]:
    """The functions that belong to back ends, by name. RunCodegen leaves none."""
    return {name: function for name, function in as_module(module).items() if "backend" in function.attrs}


def inline_composites(region: Function) -> Function:
    """The region with the operators of each composite in the place of its call."""
    return core.inline_composites(region)
