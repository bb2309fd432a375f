"""Patterns, and what they match."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from numpy.typing import DTypeLike

from .._core import ir as core
from .._errors import InvalidInput, brief
from .._handle import Handle, expect_callable
from ..ir import Size, Value


@dataclass(frozen=True)
class Match:
    """One way in which a pattern matches. `match["x"]` is the value that has the name "x"."""

    root: Value
    captures: dict[str, Value]
    """A name in a branch that was not taken is absent."""
    nodes: tuple[Value, ...]
    """The nodes that calls matched, operands before their users."""

    def __getitem__(self, name: str) -> Value:
        if name not in self.captures:
            raise InvalidInput(f"the match has no capture {name!r}; it has {list(self.captures)}")
        return self.captures[name]

    def __contains__(self, name: object) -> bool:
        return name in self.captures


class Pattern(Handle):
    """Describes a node and what lies before it. It is immutable.

    +, -, *, /, @ and unary - match those operators; `p | q` is either, `~p` is not, and `p[i]` a field of a
    tuple. A number stands for a constant that has that one element.
    """

    __module__ = "onefold.pattern"
    __slots__ = ("_needs",)
    _needs: object  # The Python functions that it calls, which the compiler holds weakly.
    __iter__ = None  # Or __getitem__ would make it an endless sequence.

    def named(self, name: str) -> Pattern:
        """Captures what it matches. Each place that has the same name must match the same node."""
        return _keeping(core.pattern_named(self, name), self)

    def where(self, test: Callable[[Value], object]) -> Pattern:
        """Matches only a node that passes the test."""
        expect_callable(test, "the test")

        def passes(node: Value) -> bool:
            return bool(test(node))

        return _keeping(core.pattern_where(self, passes), self, passes)

    def with_dtype(self, dtype: DTypeLike) -> Pattern:
        """Matches only a tensor of this element type."""
        return _keeping(core.pattern_dtype(self, dtype), self)

    def with_shape(self, shape: Sequence[int | str | Size | None]) -> Pattern:
        """Matches only a tensor of this shape. None stands for any size."""
        return _keeping(core.pattern_shape(self, shape), self)

    def match(self, value: Value) -> Match | None:
        """The first way in which it matches this node."""
        found = core.pattern_match(self, value)
        return None if found is None else Match(*found)

    def __add__(self, other: PatternLike) -> Pattern:
        return call("add", self, other)

    def __radd__(self, other: float) -> Pattern:
        return call("add", other, self)

    def __sub__(self, other: PatternLike) -> Pattern:
        return call("subtract", self, other)

    def __rsub__(self, other: float) -> Pattern:
        return call("subtract", other, self)

    def __mul__(self, other: PatternLike) -> Pattern:
        return call("multiply", self, other)

    def __rmul__(self, other: float) -> Pattern:
        return call("multiply", other, self)

    def __truediv__(self, other: PatternLike) -> Pattern:
        return call("divide", self, other)

    def __rtruediv__(self, other: float) -> Pattern:
        return call("divide", other, self)

    def __matmul__(self, other: Pattern) -> Pattern:
        return call("matmul", self, other, transpose_a=False, transpose_b=False)

    def __neg__(self) -> Pattern:
        return call("negative", self)

    def __or__(self, other: PatternLike) -> Pattern:
        return either(self, other)

    def __invert__(self) -> Pattern:
        return _keeping(core.pattern_not(self), self)

    def __getitem__(self, index: int) -> Pattern:
        return call("project", self, index=index)


PatternLike: TypeAlias = Pattern | float


def _keeping(pattern: Pattern, *needs: object) -> Pattern:
    pattern._needs = needs
    return pattern


def _patterns(given: Sequence[PatternLike]) -> list[Pattern]:
    for item in given:
        if not isinstance(item, Pattern | int | float):
            raise InvalidInput(f"expected a pattern or a number, not {brief(item)}")
    return [item if isinstance(item, Pattern) else scalar(item) for item in given]


def _named(pattern: Pattern, name: str | None) -> Pattern:
    return pattern if name is None else pattern.named(name)


def wildcard(name: str | None = None) -> Pattern:
    """Any value."""
    return _named(core.pattern_any(), name)


def constant(name: str | None = None) -> Pattern:
    """Any constant."""
    return _named(core.pattern_constant(), name)


def parameter(name: str | None = None) -> Pattern:
    """Any input of the function. `name` is that of the capture."""
    return _named(core.pattern_parameter(), name)


def scalar(value: float | None = None) -> Pattern:
    """A constant of one element: any, or this number as the constant's element type rounds it."""
    anything = core.pattern_scalar(None)
    if value is None:
        return anything
    exact = core.pattern_scalar(value)
    if float(value).is_integer():
        return exact

    def is_rounded(node: Value) -> bool:
        array = node.attrs["value"]
        return array.dtype.kind not in "biu" and array.item() == array.dtype.type(value).item()

    return anything.where(is_rounded)


def call(op: str, /, *operands: PatternLike, **attrs: Any) -> Pattern:
    """This operator, with these attributes. With no operands, it may have any.

    The two operands of a commutative operator match in either order. "tuple" and "project" are operators too.
    """
    parts = _patterns(operands)
    return _keeping(core.pattern_call(op, parts or None, attrs), parts)


def call_function(name: str | None = None, /, *arguments: PatternLike) -> Pattern:
    """A call of the function, or of the composite, that has this name; by default, of any."""
    parts = _patterns(arguments)
    return _keeping(core.pattern_call_function("" if name is None else name, parts or None), parts)


def either(*choices: PatternLike) -> Pattern:
    """Any of the choices. Earlier ones are tried first."""
    parts = _patterns(choices)
    return _keeping(core.pattern_either(parts), parts)


def optional(op: str, first: PatternLike, /, *others: PatternLike, **attrs: Any) -> Pattern:
    """`call(op, first, *others)` where that is there, or else `first` alone."""
    return either(call(op, first, *others, **attrs), first)
