"""The nodes of a graph."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .._arrays import constant_array
from .._core import ir as core
from .._errors import InvalidInput
from .._handle import Handle, as_int
from . import _build, _sugar
from ._types import Dim, ShapeLike, Size, Type, tensor_type


class Value(Handle):
    """An operator applied to its inputs. It is immutable, and has its type from the start.

    Arithmetic, <, <=, >, >=, &, |, ^, ~, shifts, @ and slices make new values, with NumPy's meaning.
    == asks whether two values are the same node, so that they can be kept in lists and dicts:
    `ops.equal` compares elements. A tuple can be indexed and unpacked, and a function value called.
    """

    __module__ = "onefold.ir"
    __slots__ = ()
    __array_ufunc__ = None  # So that `array + value` comes here.

    @property
    def op(self) -> str:
        """The operator's name, such as "conv2d", "constant" or "parameter"."""
        return core.node_op(self)

    @property
    def inputs(self) -> tuple[Value, ...]:
        return core.node_inputs(self)

    @property
    def attrs(self) -> dict[str, Any]:
        """A copy of the attributes. A constant has "value", a read-only array; a parameter has "name"."""
        return core.node_attrs(self)

    @property
    def type(self) -> Type:
        return core.node_type(self)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.type.dtype

    @property
    def shape(self) -> tuple[Dim, ...]:
        return self.type.shape

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def origin(self) -> tuple[str, ...]:
        """The names of the ONNX nodes that it came from."""
        return core.node_origin(self)

    def with_inputs(self, *inputs: Value) -> Value:
        """The same operator, attributes and origin on other inputs."""
        return core.with_inputs(self, inputs)

    def with_attrs(self, /, **changes: Any) -> Value:
        """The same operator, inputs and origin, with these attributes changed."""
        return core.with_attrs(self, changes)

    def __add__(self, other: Operand) -> Value:
        return _build.build("add", self, other)

    def __radd__(self, other: Operand) -> Value:
        return _build.build("add", other, self)

    def __sub__(self, other: Operand) -> Value:
        return _build.build("subtract", self, other)

    def __rsub__(self, other: Operand) -> Value:
        return _build.build("subtract", other, self)

    def __mul__(self, other: Operand) -> Value:
        return _build.build("multiply", self, other)

    def __rmul__(self, other: Operand) -> Value:
        return _build.build("multiply", other, self)

    def __truediv__(self, other: Operand) -> Value:
        return _sugar.true_divide(self, other)

    def __rtruediv__(self, other: Operand) -> Value:
        return _sugar.true_divide(other, self)

    def __floordiv__(self, other: Operand) -> Value:
        return _sugar.floor_divide(self, other)

    def __rfloordiv__(self, other: Operand) -> Value:
        return _sugar.floor_divide(other, self)

    def __mod__(self, other: Operand) -> Value:
        return _sugar.modulo(self, other)

    def __rmod__(self, other: Operand) -> Value:
        return _sugar.modulo(other, self)

    def __pow__(self, other: Operand) -> Value:
        return _build.build("power", self, other)

    def __rpow__(self, other: Operand) -> Value:
        return _build.build("power", other, self)

    def __matmul__(self, other: Operand) -> Value:
        return _sugar.matrix_product(self, other)

    def __rmatmul__(self, other: Operand) -> Value:
        return _sugar.matrix_product(other, self)

    def __and__(self, other: Operand) -> Value:
        return _build.build("bitwise_and", self, other)

    def __rand__(self, other: Operand) -> Value:
        return _build.build("bitwise_and", other, self)

    def __or__(self, other: Operand) -> Value:
        return _build.build("bitwise_or", self, other)

    def __ror__(self, other: Operand) -> Value:
        return _build.build("bitwise_or", other, self)

    def __xor__(self, other: Operand) -> Value:
        return _build.build("bitwise_xor", self, other)

    def __rxor__(self, other: Operand) -> Value:
        return _build.build("bitwise_xor", other, self)

    def __lshift__(self, other: Operand) -> Value:
        return _build.build("left_shift", self, other)

    def __rlshift__(self, other: Operand) -> Value:
        return _build.build("left_shift", other, self)

    def __rshift__(self, other: Operand) -> Value:
        return _build.build("right_shift", self, other)

    def __rrshift__(self, other: Operand) -> Value:
        return _build.build("right_shift", other, self)

    def __lt__(self, other: Operand) -> Value:
        return _build.build("less", self, other)

    def __le__(self, other: Operand) -> Value:
        return _build.build("less_equal", self, other)

    def __gt__(self, other: Operand) -> Value:
        return _build.build("less", other, self)

    def __ge__(self, other: Operand) -> Value:
        return _build.build("less_equal", other, self)

    def __neg__(self) -> Value:
        return _build.build("negative", self)

    def __abs__(self) -> Value:
        return _build.build("abs", self)

    def __invert__(self) -> Value:
        return _build.build("bitwise_not", self)

    def __getitem__(self, index: Any) -> Value:
        """A field of a tuple. Of a tensor, what NumPy gives for integers, slices, None and `...`."""
        if self.type.kind != "tuple":
            return _sugar.subscript(self, index)
        count = len(self.type.fields)
        if not -count <= as_int(index, "the index of a field") < count:
            raise InvalidInput(f"there is no field {index} in {self.type}")
        return core.build("project", [self], {"index": index % count})

    def __iter__(self) -> Iterator[Value]:
        if self.type.kind != "tuple":
            raise InvalidInput(f"only a tuple can be unpacked, and this is {self.type}")
        return iter([core.build("project", [self], {"index": i}) for i in range(len(self.type.fields))])

    def __call__(self, *arguments: Result) -> Value:
        if self.type.kind != "function":
            raise InvalidInput(f"only a function can be called, and this is {self.type}")
        return core.build("apply", [self, *_build.arguments_for(self.type.fields[:-1], arguments)], {})

    def __eq__(self, other: object) -> bool:
        if isinstance(other, int | float | np.ndarray | np.generic):
            raise InvalidInput(
                "== and != ask whether two values are one node; use ops.equal or ops.not_equal"
            )
        return self is other

    __hash__ = object.__hash__

    def __bool__(self) -> bool:
        raise InvalidInput("a value has no truth value before the model runs; use ir.if_else or ops.where")

    def __repr__(self) -> str:
        name = f" {self.attrs['name']}" if self.op in ("parameter", "global") else ""
        return f"<{self.op}{name}: {self.type}>"


# A number or a list takes the element type of the other operands; an array keeps its own.
Operand: TypeAlias = Value | Size | float | np.generic | NDArray[Any] | list[Any]
# A Python tuple becomes a tuple of the graph.
Result: TypeAlias = Operand | tuple["Result", ...]


def parameter(name: str, shape: ShapeLike | Type, dtype: DTypeLike | None = None) -> Value:
    """An input of a function: a tensor of this shape, by default of float32, or a value of any `Type`."""
    if not isinstance(shape, Type):
        return core.parameter(name, tensor_type(shape, "float32" if dtype is None else dtype))
    if dtype is not None:
        raise InvalidInput(f"the parameter '{name}' is given a whole type, and so takes no dtype")
    return core.parameter(name, shape)


def constant(
    value: float | np.generic | NDArray[Any] | Sequence[Any], dtype: DTypeLike | None = None
) -> Value:
    """A copy of an array. Unless `dtype` is given, Python's numbers are bool, int64 or float32."""
    if isinstance(value, Value):
        raise InvalidInput(f"a constant is made of an array or of numbers, not of {value}")
    return core.constant(constant_array(value, dtype))


def make_tuple(*fields: Result) -> Value:
    """Several values as one. Index or unpack it to get them back."""
    return _build.as_result(fields)
