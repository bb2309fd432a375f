"""The base of the classes that stand for an immutable object of the compiler, and checks of arguments."""

import inspect
import operator
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeGuard, TypeVar

import numpy as np

from ._errors import InvalidInput, brief

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])


class Handle:
    """The extension module makes these, and fills `_handle`."""

    __slots__ = ("__weakref__", "_handle")
    _handle: object

    def __init__(self) -> None:
        module = type(self).__module__
        raise InvalidInput(f"a {type(self).__name__} is made by the functions of {module}, not directly")

    def __copy__(self: T) -> T:
        return self

    def __deepcopy__(self: T, memo: object) -> T:
        return self


def expect(value: object, kind: type[T], what: str) -> T:
    if not isinstance(value, kind):
        raise InvalidInput(f"{what} must be a {kind.__module__}.{kind.__name__}, not {brief(value)}")
    return value


def expect_callable(value: F, what: str) -> F:
    if not callable(value):
        raise InvalidInput(f"{what} must be a function, not {brief(value)}")
    return value


def signature_of(function: Callable[..., Any], what: str) -> inspect.Signature:
    try:
        return inspect.signature(expect_callable(function, what))
    except ValueError:
        raise InvalidInput(f"{what} must be a Python function, not {brief(function)}") from None


def is_list(values: object) -> TypeGuard[Iterable[Any]]:
    """An array of rank 0 claims to be iterable, and is not."""
    return isinstance(values, Iterable) and not (isinstance(values, np.ndarray) and values.ndim == 0)


def as_list(values: Iterable[T], what: str) -> list[T]:
    if isinstance(values, str | bytes) or not is_list(values):
        raise InvalidInput(f"{what} must be a list, not {brief(values)}")
    return list(values)


def as_dict(values: Mapping[str, T] | None, what: str) -> dict[str, T]:
    if values is not None and not isinstance(values, Mapping):
        raise InvalidInput(f"{what} must be a dict, not {brief(values)}")
    return dict(values or {})


def as_int(value: object, what: str) -> int:
    try:
        return operator.index(value)  # type: ignore[arg-type]
    except TypeError:
        raise InvalidInput(f"{what} must be an integer, not {brief(value)}") from None


def as_names(names: str | Iterable[str], what: str) -> tuple[str, ...]:
    listed = [names] if isinstance(names, str) else as_list(names, what)
    return tuple([expect(name, str, f"a name in {what}") for name in listed])
