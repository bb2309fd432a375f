"""The slow paths for arrays: what the extension module cannot borrow as it stands."""

import contextlib
import importlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import InvalidInput, Unsupported, brief

# NumPy lacks these. They come from the package ml_dtypes, which nothing else needs.
_EXTRA_TYPES = frozenset(
    ["bfloat16", "int2", "int4", "uint2", "uint4", "float4_e2m1fn", "float6_e2m3fn", "float6_e3m2fn"]
    + [f"float8_{kind}" for kind in ("e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu")]
)


def numpy_dtype(name: str) -> np.dtype[Any]:
    if name not in _EXTRA_TYPES:
        return np.dtype(name)
    try:
        found: np.dtype[Any] = np.dtype(getattr(importlib.import_module("ml_dtypes"), name))
    except (ImportError, AttributeError):
        raise Unsupported(f"arrays of {name} need a package: pip install 'ml_dtypes>=0.5'") from None
    return found


def from_bits(bits: NDArray[Any], name: str) -> NDArray[Any]:
    return bits.view(numpy_dtype(name))


def bits_and_type(value: object) -> tuple[NDArray[Any], str] | None:
    """A view of an array or scalar of one of the extra types, and None for anything else."""
    if isinstance(value, np.ndarray | np.generic) and value.dtype.name in _EXTRA_TYPES:
        return np.asarray(value).view(f"u{value.itemsize}"), value.dtype.name
    return None


def plain_array(value: object, name: str, wanted: str) -> NDArray[Any]:
    """A contiguous array in native byte order. Python's numbers, having no width, take the wanted type."""
    try:
        array = np.asarray(value)
        if type(value) in (bool, int, float, list, tuple) and _holds_kind(wanted, array):
            array = np.asarray(value, numpy_dtype(wanted))
    except (TypeError, ValueError, OverflowError, RuntimeError) as error:
        raise InvalidInput(f"input '{name}' cannot be read as a tensor of {wanted}: {error}") from None
    if array.dtype.name in _EXTRA_TYPES or not _is_ours(array.dtype):
        came = f"an array of {array.dtype}" if hasattr(value, "dtype") else f"a {type(value).__name__}"
        raise InvalidInput(f"input '{name}' is {came}, but the model wants a tensor of {wanted}")
    return np.array(array, array.dtype.newbyteorder("="), order="C")


def _holds_kind(wanted: str, array: NDArray[Any]) -> bool:
    kinds = {"b": "b", "i": "biu", "u": "biu", "f": "biuf"}.get(numpy_dtype(wanted).kind, "")
    return wanted not in _EXTRA_TYPES and (array.size == 0 or array.dtype.kind in kinds)


def _is_ours(dtype: np.dtype[Any]) -> bool:
    return dtype.name in _EXTRA_TYPES or (
        dtype.kind in "biuf" and dtype.itemsize <= 8 and "float8" not in dtype.name
    )


def dtype_name(dtype: Any) -> str:
    if isinstance(dtype, str) and dtype in _EXTRA_TYPES:
        return dtype
    if isinstance(dtype, str | type | np.dtype):
        with contextlib.suppress(TypeError, ValueError, SyntaxError):
            found = np.dtype(dtype)
            if _is_ours(found):
                return str(found.name)
    raise InvalidInput(f"expected an element type, such as 'float32', not {brief(dtype)}")


def constant_array(value: object, dtype: Any = None) -> NDArray[Any]:
    """An array keeps its type unless one is given. Numbers are bool, int64 or float32 by default."""
    is_array = hasattr(value, "dtype")
    if not is_array and not isinstance(value, int | float | list | tuple):
        raise InvalidInput(f"expected a value, an array or a number, not {brief(value)}")
    wanted = None if dtype is None else numpy_dtype(dtype_name(dtype))
    try:
        array = np.asarray(value)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InvalidInput(f"{brief(value)} cannot be read as a tensor: {error}") from None
    if not _is_ours(array.dtype):
        raise InvalidInput(f"{brief(value)} cannot be read as a tensor of numbers")
    if wanted is None:
        wanted = np.dtype("float32") if not is_array and array.dtype.kind == "f" else array.dtype
    with np.errstate(all="ignore"):
        result = array.astype(wanted.newbyteorder("="), copy=False)
    if wanted.kind in "biu" and result is not array and not np.array_equal(result, array):
        raise InvalidInput(f"{brief(value)} cannot be held in {wanted}")
    return result
