"""From what a person writes (numbers, arrays, negative axes) to what an operator takes."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .._arrays import constant_array
from .._core import ir as core
from .._errors import InternalError, InvalidInput, InvalidModel, Unsupported
from .._handle import as_int, as_list, expect, is_list
from . import _value
from ._types import Size, Type

if TYPE_CHECKING:
    from ._value import Operand, Result, Value

# The inputs whose element type is not that of the others.
_MASKS = frozenset({"condition", "keep"})
_POSITIONS = frozenset({"indices", "coordinates"})
_REALS = frozenset({"scale", "offset"})  # Of a dequantize.
_DEEPEST_TUPLE = 64


def as_value(operand: object, dtype: Any = None) -> Value:
    """`dtype` is for what has no element type of its own."""
    if isinstance(operand, _value.Value):
        return operand
    if isinstance(operand, Size):
        value = core.build("dims", [], {"shape": [], "values": [operand]})
        return (
            value if dtype is None or dtype == value.dtype else core.build("cast", [value], {"dtype": dtype})
        )
    return core.constant(constant_array(operand, None if isinstance(operand, np.ndarray) else dtype))


def as_values(operands: Sequence[object]) -> list[Value]:
    """Numbers take the element type of the first operand that has one."""
    dtype = None
    if not all(isinstance(operand, _value.Value) for operand in operands):
        dtype = next((x.dtype for x in operands if _is_tensor(x)), None)  # type: ignore[attr-defined]
    return [as_value(operand, dtype) for operand in operands]


def as_condition(condition: object) -> Value:
    if isinstance(condition, bool):
        raise InvalidInput(
            f"the condition is Python's {condition}: == does not compare elements, ops.equal does; "
            f"for a constant, write ir.constant({condition})"
        )
    return as_value(condition)


def as_result(result: object, like: Type | None = None, depth: int = 0) -> Value:
    """Also takes Python's tuples. Numbers take their element types from `like`."""
    if not isinstance(result, tuple) and not _is_list_of_values(result):
        return as_value(result, like.dtype if like is not None and like.kind == "tensor" else None)
    if depth == _DEEPEST_TUPLE:
        raise Unsupported(f"tuples are nested more than {depth} deep")
    return core.build("tuple", arguments_for(like.fields if like else (), result, depth + 1), {})  # type: ignore[arg-type]


def arguments_for(types: Sequence[Type], arguments: Iterable[Result], depth: int = 0) -> list[Value]:
    return [as_result(x, types[i] if i < len(types) else None, depth) for i, x in enumerate(arguments)]


def axis_within(axis: object, rank: int) -> int:
    position = as_int(axis, "an axis")
    if not -rank <= position < rank:
        raise InvalidInput(f"the axis {position} is out of range for rank {rank}")
    return position % rank


def axes_within(axes: Any, rank: int) -> list[int]:
    listed = as_list(axes, "the axes") if is_list(axes) else [axes]
    positions = [axis_within(axis, rank) for axis in listed]
    if len(set(positions)) != len(positions):
        raise InvalidInput(f"the axes {listed} have one twice")
    return positions


def build(op: str, /, *inputs: Operand, **attrs: Any) -> Value:
    """Applies the operator of this name, with exactly the inputs and attributes that its nodes have.

    So `build(node.op, *node.inputs, **node.attrs)` makes a node again. Numbers and arrays become constants,
    and axes may be negative.
    """
    names, is_users = _input_names(expect(op, str, "an operator's name"))
    try:
        values = _operands(names, inputs)
        if attrs and values and not is_users and op != "gather":
            _normalise_axes(attrs, values[0])
        return core.build(op, values, attrs)
    except (InvalidInput, InvalidModel, Unsupported, InternalError) as error:
        given = ", ".join(
            str(x.type) if isinstance(x, _value.Value) else type(x).__name__ for x in inputs[:8]
        )
        error.args = (f"{op}({given}): {error}",)
        raise


@functools.cache
def _input_names(op: str) -> tuple[tuple[str, ...], bool]:
    _, inputs, _, is_users = core.describe_operator(op)
    return tuple([name for name, _, _ in inputs]), is_users


def forget_signatures() -> None:
    _input_names.cache_clear()


def _operands(names: Sequence[str], inputs: Sequence[Any]) -> Sequence[Value]:
    if all(type(operand) is _value.Value for operand in inputs):
        return inputs
    roles = [names[min(i, len(names) - 1)] if names else "" for i in range(len(inputs))]
    apart = {i: as_condition(inputs[i]) for i, role in enumerate(roles) if role in _MASKS}
    apart |= {i: as_value(inputs[i]) for i, role in enumerate(roles) if role in _POSITIONS}
    if "zero_point" in names:
        apart |= {i: _as_real(inputs[i]) for i, role in enumerate(roles) if role in _REALS}
    alike = iter(as_values([operand for i, operand in enumerate(inputs) if i not in apart]))
    return [apart[i] if i in apart else next(alike) for i in range(len(inputs))]


def _as_real(operand: object) -> Value:
    return as_value(operand, "float32" if isinstance(operand, int) else None)


def _normalise_axes(attrs: dict[str, Any], first: Value) -> None:
    if "axis" in attrs:
        attrs["axis"] = axis_within(attrs["axis"], first.ndim)
    if "axes" in attrs:
        attrs["axes"] = sorted(axes_within(attrs["axes"], first.ndim))
    if "perm" in attrs:
        attrs["perm"] = axes_within(attrs["perm"], first.ndim)


def _is_tensor(operand: object) -> bool:
    return isinstance(operand, np.ndarray) or (
        isinstance(operand, _value.Value) and operand.type.kind == "tensor"
    )


def _is_list_of_values(result: object) -> bool:
    return isinstance(result, list) and any(isinstance(item, _value.Value) for item in result)
