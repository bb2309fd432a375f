"""Measures how far one engine's outputs lie from another's."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .errors import WrongAnswer

Tensors = Mapping[str, NDArray[Any]]

FLOAT32_BOUND = 1e-4


def relative_error(actual: NDArray[Any], expected: NDArray[Any]) -> float:
    """The largest difference over the largest expected magnitude.

    Integers, NaNs and infinities must match exactly, or the error is infinite.
    """
    if not np.issubdtype(expected.dtype, np.floating):
        return 0.0 if np.array_equal(actual, expected) else math.inf
    finite = np.isfinite(expected)
    if not np.array_equal(actual[~finite], expected[~finite], equal_nan=True):
        return math.inf
    reference = expected[finite].astype(np.float64)
    difference = float(np.abs(actual[finite] - reference).max(initial=0))
    if difference == 0:
        return 0.0
    scale = float(np.abs(reference).max())
    return difference / scale if scale > 0 and math.isfinite(difference) else math.inf


def check_outputs(actual: Tensors, expected: Tensors, bound: float = FLOAT32_BOUND) -> float:
    """Returns the worst output's relative error, or raises WrongAnswer."""
    if actual.keys() != expected.keys():
        raise WrongAnswer(f"the outputs are {sorted(actual)}, expected {sorted(expected)}")
    worst = 0.0
    for name, wanted in expected.items():
        got = actual[name]
        if (got.dtype, got.shape) != (wanted.dtype, wanted.shape):
            raise WrongAnswer(
                f"output '{name}' is {got.dtype}{list(got.shape)}, "
                f"expected {wanted.dtype}{list(wanted.shape)}"
            )
        error = relative_error(got, wanted)
        if error > bound:
            raise WrongAnswer(f"output '{name}' is off by {error:.2g} of its scale; the bound is {bound:g}")
        worst = max(worst, error)
    return worst
