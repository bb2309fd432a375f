"""Tables of named patterns, their registry, and rewriting by a rule."""

from collections.abc import Callable, Mapping
from typing import Any

from .._core import ir as core
from .._handle import Handle, as_dict, expect_callable
from ..ir import Function, Module, Value
from ..ir._build import as_result
from ..ir._function import as_module
from ..ir._value import Result
from ._language import Match, Pattern


class Entry(Handle):
    """A row of a table for `passes.FuseOpsByPattern`.

    Args:
        name: "backend.something".
        pattern: What to fuse.
        check: Is given each match, and may turn it down.
        needs: Checks with names, which `explain` shows if they fail: {"equal shapes": function}.
    """

    __module__ = "onefold.pattern"
    __slots__ = ("_needs",)

    def __init__(
        self,
        name: str,
        pattern: Pattern,
        check: Callable[[Match], object] | None = None,
        *,
        needs: Mapping[str, Callable[[Match], object]] | None = None,
    ) -> None:
        test = None if check is None else _as_test(expect_callable(check, "the check"))
        named = as_dict(needs, "needs")
        tests = [_as_test(expect_callable(each, "a check")) for each in named.values()]
        self._handle = core.make_entry(name, pattern, test, list(named), tests)._handle
        self._needs = pattern, test, tests  # The compiler holds Python's functions weakly.

    @property
    def name(self) -> str:
        return core.describe_entry(self)[0]

    @property
    def pattern(self) -> Pattern:
        pattern = core.describe_entry(self)[1]
        pattern._needs = self
        return pattern

    @property
    def needs(self) -> tuple[str, ...]:
        """The names of its checks."""
        return core.describe_entry(self)[2]

    def __repr__(self) -> str:
        return f"<entry {self.name}>"


def _as_test(check: Callable[[Match], object]) -> Callable[[Any], bool]:
    return lambda found: bool(check(Match(*found)))


_registered: dict[str, Entry] = {}


def register(*entries: Entry) -> None:
    """Appends to the process's registry. An entry whose name is there already takes the old one's place."""
    core.register_patterns(entries)
    _registered.update({entry.name: entry for entry in entries})


def registered(prefix: str = "") -> list[Entry]:
    """The entries whose names begin so, in the order in which they came."""
    return [_registered.get(entry.name, entry) for entry in core.registered_patterns(prefix)]


def unregister(prefix: str) -> None:
    """Removes the entries whose names begin so."""
    core.unregister_patterns(prefix)
    for name in [name for name in _registered if name.startswith(prefix)]:
        del _registered[name]


def rewrite(
    pattern: Pattern,
    callback: Callable[[Match], Result | None],
    module: Module | Function,
    *,
    repeat: bool = False,
) -> Module:
    """Replaces the root of each match by what the callback gives, which must have its type. None declines.

    Each node is offered once, after its inputs have been rewritten, and what the callback makes is not
    offered. With `repeat`, that is done again until nothing changes; a rule that never settles is an error.
    """
    expect_callable(callback, "the callback")

    def replace(found: Any) -> Value | None:
        match = Match(*found)
        result = callback(match)
        return None if result is None else as_result(result, match.root.type)

    return core.rewrite(pattern, replace, as_module(module), repeat)
