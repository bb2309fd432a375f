# Written by scripts/ops_stub.py.
# ruff: noqa: E501, F401
# fmt: off
from collections.abc import Sequence
from typing import Any

from numpy.typing import ArrayLike, DTypeLike

from ..ir import Function, Operand, Type, Value
from ..ir._types import ShapeLike

OPERATORS: list[str]

__all__ = [
    "abs",
    "acos",
    "acosh",
    "add",
    "after",
    "apply",
    "asin",
    "asinh",
    "atan",
    "atanh",
    "batch_norm",
    "bitwise_and",
    "bitwise_not",
    "bitwise_or",
    "bitwise_xor",
    "broadcast_to",
    "call",
    "call_loops",
    "cast",
    "ceil",
    "clip",
    "closure",
    "constant",
    "contract",
    "convert",
    "cos",
    "cosh",
    "dims",
    "divide",
    "equal",
    "erf",
    "exp",
    "floor",
    "gather",
    "gelu",
    "global_",
    "if_",
    "left_shift",
    "less",
    "less_equal",
    "log",
    "log1p",
    "loop",
    "map",
    "matmul",
    "maximum",
    "minimum",
    "multiply",
    "negative",
    "not_equal",
    "on_device",
    "power",
    "project",
    "reduce",
    "ref",
    "ref_read",
    "ref_write",
    "region_begin",
    "region_end",
    "relu",
    "remainder",
    "right_shift",
    "round",
    "sigmoid",
    "sin",
    "sinh",
    "sqrt",
    "stop_fusion",
    "strided_slice",
    "subtract",
    "take",
    "tan",
    "tanh",
    "tuple",
    "where",
]

def abs(x: Operand) -> Value:
    """Element by element."""

def acos(x: Operand) -> Value:
    """Element by element."""

def acosh(x: Operand) -> Value:
    """Element by element."""

def add(a: Operand, b: Operand) -> Value:
    """Element by element, with NumPy's broadcasting."""

def after(*values: Operand) -> Value:
    """The last input, once the others have happened in order."""

def apply(function: Operand, *arguments: Operand, result: Type | None = None, binds: ShapeLike | None = None) -> Value:
    """The result of a function value."""

def asin(x: Operand) -> Value:
    """Element by element."""

def asinh(x: Operand) -> Value:
    """Element by element."""

def atan(x: Operand) -> Value:
    """Element by element."""

def atanh(x: Operand) -> Value:
    """Element by element."""

def batch_norm(x: Operand, scale: Operand, bias: Operand, mean: Operand, variance: Operand, *, axis: int = 1, epsilon: float = 1e-05) -> Value:
    """(x - mean) / sqrt(variance + epsilon) * scale + bias, with vectors along `axis`."""

def bitwise_and(a: Operand, b: Operand) -> Value:
    """Element by element, with NumPy's broadcasting."""

def bitwise_not(x: Operand) -> Value:
    """Element by element."""

def bitwise_or(a: Operand, b: Operand) -> Value:
    """Element by element, with NumPy's broadcasting."""

def bitwise_xor(a: Operand, b: Operand) -> Value:
    """Element by element, with NumPy's broadcasting."""

def broadcast_to(x: Operand, shape: ShapeLike) -> Value:
    """As numpy.broadcast_to."""

def call(*arguments: Operand, callee: Function) -> Value:
    """The result of a function."""

def call_loops(*arguments: Operand, callee: Function, sizes: ShapeLike = ()) -> Value:
    """The result of a loop function, which may take symbolic sizes as arguments too."""

def cast(x: Operand, dtype: DTypeLike) -> Value:
    """Converts each element. Floats become integers by truncation and saturate; integers wrap."""

def ceil(x: Operand) -> Value:
    """Element by element."""

def clip(x: Operand, low: Operand, high: Operand) -> Value:
    """minimum(maximum(x, low), high), with bounds of rank 0."""

def closure(*captures: Operand, function: Function) -> Value:
    """A function value. The inputs are the arguments of its last parameters."""

def constant(value: ArrayLike) -> Value:
    """A tensor that is known when the model is compiled."""

def contract(a: Operand, b: Operand, a_loops: Sequence[int], b_loops: Sequence[int], rank: int) -> Value:
    """A sum of products over numbered loops, of which the first `rank` are the result's axes."""

def convert(x: Operand, dtype: DTypeLike) -> Value:
    """The primitive behind cast."""

def cos(x: Operand) -> Value:
    """Element by element."""

def cosh(x: Operand) -> Value:
    """Element by element."""

def dims(shape: Sequence[int], values: ShapeLike, *, dtype: DTypeLike = "int64") -> Value:
    """A small tensor whose elements are sizes, in row-major order."""

def divide(a: Operand, b: Operand) -> Value:
    """Element by element, with NumPy's broadcasting."""

def equal(a: Operand, b: Operand) -> Value:
    """Element by element, with NumPy's broadcasting."""

def erf(x: Operand) -> Value:
    """Element by element."""

def exp(x: Operand) -> Value:
    """Element by element."""

def floor(x: Operand) -> Value:
    """Element by element."""

def gather(data: Operand, *coordinates: Operand, axes: Sequence[int], index: ShapeLike) -> Value:
    """Reads data at the coordinates along `axes`, and at index(i) along the other axes."""

def gelu(x: Operand, *, tanh: bool = False) -> Value:
    """x / 2 * (1 + erf(x / sqrt(2))), or its usual approximation by tanh."""

def global_(name: str, type: Type) -> Value:
    """The module's function of this name."""

def if_(condition: Operand, *arguments: Operand, then: Function, else_: Function, result: Type | None = None, binds: ShapeLike | None = None) -> Value:
    """The result of one of two functions."""

def left_shift(a: Operand, b: Operand) -> Value:
    """Element by element, with NumPy's broadcasting."""

def less(a: Operand, b: Operand) -> Value:
    """Element by element, with NumPy's broadcasting."""

def less_equal(a: Operand, b: Operand) -> Value:
    """Element by element, with NumPy's broadcasting."""

def log(x: Operand) -> Value:
    """Element by element."""

def log1p(x: Operand) -> Value:
    """Element by element."""

def loop(condition: Operand, *arguments: Operand, body: Function, result: Type | None = None, binds: ShapeLike | None = None) -> Value:
    """Calls the body while it asks to go on, and gives the last carried values."""

def map(*operands: Operand, op: str) -> Value:
    """One scalar operation. Each operand has the result's shape, or rank 0."""

def matmul(a: Operand, b: Operand, *, transpose_a: bool = False, transpose_b: bool = False) -> Value:
    """As numpy.matmul, on rank 2 or more. A flag swaps that operand's last two axes first."""

def maximum(a: Operand, b: Operand) -> Value:
    """Element by element, with NumPy's broadcasting."""

def minimum(a: Operand, b: Operand) -> Value:
    """Element by element, with NumPy's broadcasting."""

def multiply(a: Operand, b: Operand) -> Value:
    """Element by element, with NumPy's broadcasting."""

def negative(x: Operand) -> Value:
    """Element by element."""

def not_equal(a: Operand, b: Operand) -> Value:
    """Element by element, with NumPy's broadcasting."""

def on_device(x: Operand, device: str) -> Value:
    """x itself, which is to lie on this device."""

def power(a: Operand, b: Operand) -> Value:
    """Element by element, with NumPy's broadcasting."""

def project(tuple: Operand, index: int) -> Value:
    """One field of a tuple."""

def reduce(x: Operand, op: str, axes: Sequence[int]) -> Value:
    """Reduces by a scalar operation. The axes stay, with size 1."""

def ref(initial: Operand) -> Value:
    """A new reference."""

def ref_read(reference: Operand, *, result: Type | None = None, binds: ShapeLike | None = None) -> Value:
    """What a reference holds."""

def ref_write(reference: Operand, value: Operand) -> Value:
    """Replaces what a reference holds, and gives the empty tuple."""

def region_begin(x: Operand, backend: str) -> Value:
    """x itself, as an input of a back end's region."""

def region_end(x: Operand, backend: str) -> Value:
    """x itself, as a result of a back end's region."""

def relu(x: Operand) -> Value:
    """maximum(x, 0)."""

def remainder(a: Operand, b: Operand) -> Value:
    """Element by element, with NumPy's broadcasting."""

def right_shift(a: Operand, b: Operand) -> Value:
    """Element by element, with NumPy's broadcasting."""

def round(x: Operand) -> Value:
    """Element by element."""

def sigmoid(x: Operand) -> Value:
    """1 / (1 + exp(-x))."""

def sin(x: Operand) -> Value:
    """Element by element."""

def sinh(x: Operand) -> Value:
    """Element by element."""

def sqrt(x: Operand) -> Value:
    """Element by element."""

def stop_fusion(x: Operand) -> Value:
    """x itself. What computes x and what uses the result never share a kernel."""

def strided_slice(x: Operand, begin: ShapeLike, shape: ShapeLike, strides: Sequence[int]) -> Value:
    """out[i] = x[begin + i * strides]."""

def subtract(a: Operand, b: Operand) -> Value:
    """Element by element, with NumPy's broadcasting."""

def take(data: Operand, indices: Operand, *, axis: int = 0) -> Value:
    """As numpy.take. A negative index counts from the end."""

def tan(x: Operand) -> Value:
    """Element by element."""

def tanh(x: Operand) -> Value:
    """Element by element."""

def tuple(*fields: Operand) -> Value:
    """Several values as one."""

def where(condition: Operand, a: Operand, b: Operand) -> Value:
    """Element by element, with NumPy's broadcasting."""
