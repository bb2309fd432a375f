"""The slow paths for arrays: what the extension module cannot borrow as it stands."""

import contextlib
import importlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import InvalidInput, brief


def numpy_dtype(name: str) -> np.dtype[Any]:
    return np.dtype(importlib.import_module("ml_dtypes").bfloat16 if name == "bfloat16" else name)


def as_bfloat16(bits: NDArray[np.uint16]) -> NDArray[Any]:
    return bits.view(numpy_dtype("bfloat16"))


def bfloat16_bits(value: object) -> NDArray[np.uint16] | None:
    """A view of a NumPy bfloat16 array or scalar, and None for anything else."""
    if isinstance(value, np.ndarray | np.generic) and value.dtype.name == "bfloat16":
        return np.asarray(value).view(np.uint16)
    return None


def plain_array(value: object, name: str, wanted: str) -> NDArray[Any]:
    """A contiguous array in native byte order. Python's numbers, having no width, take the wanted type."""
    try:
        array = np.asarray(value)
        if type(value) in (bool, int, float, list, tuple) and _holds_kind(wanted, array):
            array = np.asarray(value, numpy_dtype(wanted))
    except (TypeError, ValueError, OverflowError, RuntimeError) as error:
        raise InvalidInput(f"input '{name}' cannot be read as a tensor of {wanted}: {error}") from None
    if array.dtype.kind not in "biuf" or array.itemsize > 8:
        came = f"an array of {array.dtype}" if hasattr(value, "dtype") else f"a {type(value).__name__}"
        raise InvalidInput(f"input '{name}' is {came}, but the model wants a tensor of {wanted}")
    return np.array(array, array.dtype.newbyteorder("="), order="C")


def _holds_kind(wanted: str, array: NDArray[Any]) -> bool:
    kinds = {"b": "b", "i": "biu", "u": "biu", "f": "biuf"}.get(numpy_dtype(wanted).kind, "")
    return bool(kinds) and (array.size == 0 or array.dtype.kind in kinds)


def _is_ours(dtype: np.dtype[Any]) -> bool:
    return dtype.name == "bfloat16" or (
        dtype.kind in "biuf" and dtype.itemsize <= 8 and "float8" not in dtype.name
    )


def dtype_name(dtype: Any) -> str:
    if isinstance(dtype, str) and dtype == "bfloat16":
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
