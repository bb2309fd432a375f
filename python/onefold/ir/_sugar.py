"""Those of Python's operators whose meaning in NumPy takes more than one of ours."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .._errors import InvalidInput, brief
from .._handle import as_int
from . import _build
from ._types import Dim, Size, max_size, min_size

if TYPE_CHECKING:
    from ._value import Operand, Value


def true_divide(a: Operand, b: Operand) -> Value:
    quotient = _build.build("divide", a, b)
    if quotient.dtype.kind in "iu":
        raise InvalidInput("/ does not take integers: cast them, or use // to round down")
    return quotient


def modulo(a: Operand, b: Operand) -> Value:
    """Has the sign of the divisor, where our remainder has that of the dividend."""
    rest = _build.build("remainder", a, b)
    if rest.dtype.kind == "u":
        return rest
    divisor = rest.inputs[1]
    differs = _build.build("not_equal", rest, 0) & ((rest < 0) ^ (divisor < 0))
    return _build.build("where", differs, rest + divisor, rest)


def floor_divide(a: Operand, b: Operand) -> Value:
    dividend, divisor = _build.as_values([a, b])
    quotient = _build.build("divide", dividend, divisor)
    if quotient.dtype.kind == "u":
        return quotient
    rest = _build.build("remainder", dividend, divisor)
    if quotient.dtype.kind != "i":  # Flooring the quotient would be wrong where it rounded up to an integer.
        quotient = _build.build("round", _build.build("divide", dividend - rest, divisor))
    differs = _build.build("not_equal", rest, 0) & ((rest < 0) ^ (divisor < 0))
    return _build.build("where", differs, quotient - 1, quotient)


def matrix_product(a: Operand, b: Operand) -> Value:
    left, right = _build.as_values([a, b])
    if right.ndim == 1:
        return matrix_product(left, right[:, None])[..., 0]
    if left.ndim == 1:
        return _build.build("matmul", left[None], right)[..., 0, :]
    return _build.build("matmul", left, right)


def subscript(x: Value, index: Any) -> Value:
    begin: list[Dim] = []
    counts: list[Dim] = []
    strides: list[int] = []
    shape: list[Dim] = []
    for item in _one_for_each_axis(index, x.ndim):
        if item is None:
            shape.append(1)
            continue
        size = x.shape[len(begin)]
        first, count, stride = (
            _slice(item, size) if isinstance(item, slice) else (_position(item, size), 1, 1)
        )
        begin.append(first)
        counts.append(count)
        strides.append(stride)
        if isinstance(item, slice):
            shape.append(count)
    if tuple(counts) != x.shape or set(strides) - {1} or set(begin) - {0}:
        x = _build.build("strided_slice", x, begin=begin, shape=counts, strides=strides)
    return x if tuple(shape) == x.shape else _build.build("reshape", x, shape=shape)


def _one_for_each_axis(index: Any, rank: int) -> list[Any]:
    items = list(index) if isinstance(index, tuple) else [index]
    ellipses = [i for i, item in enumerate(items) if item is ...]
    unnamed = rank - sum(item is not None and item is not ... for item in items)
    if unnamed < 0 or len(ellipses) > 1:
        raise InvalidInput(f"a tensor of rank {rank} cannot be indexed by {brief(index)}")
    at = ellipses[0] if ellipses else len(items)
    return items[:at] + [slice(None)] * unnamed + items[at + 1 :]


def _from_start(position: object, size: Dim) -> Dim:
    """A symbolic position counts from the start."""
    if isinstance(position, Size):
        return position
    if isinstance(position, bool) or getattr(position, "ndim", 0) != 0:
        raise InvalidInput(f"an index must be an integer or a slice, not {brief(position)}; see ops.take")
    number = as_int(position, "an index (see also ops.take)")
    return number + size if number < 0 else number


def _position(index: object, size: Dim) -> Dim:
    position = _from_start(index, size)
    if isinstance(position, int) and isinstance(size, int) and not 0 <= position < size:
        raise InvalidInput(f"the index {index} is out of range for the size {size}")
    return position


def _slice(item: slice, size: Dim) -> tuple[Dim, Dim, int]:
    step = 1 if item.step is None else as_int(item.step, "a slice's step")
    if step == 0:
        raise InvalidInput("a slice's step cannot be 0")
    low, high = (0, size) if step > 0 else (-1, size - 1)

    def bound(given: object, default: Dim) -> Dim:
        return default if given is None else min_size(max_size(_from_start(given, size), low), high)

    start = bound(item.start, low if step > 0 else high)
    stop = bound(item.stop, high if step > 0 else low)
    distance = stop - start if step > 0 else start - stop
    return start, (max_size(distance, 0) + abs(step) - 1) // abs(step), step
