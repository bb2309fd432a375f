"""Choosing the next token."""

import math

import numpy as np
from numpy.typing import NDArray

from .._errors import InvalidInput, InvalidModel
from .._sources import integer

_NUMBERS = (int, float, np.integer, np.floating)


class Sampler:
    def __init__(self, temperature: float, top_p: float, seed: int | None) -> None:
        if not isinstance(temperature, _NUMBERS) or not 0 <= temperature < math.inf:
            raise InvalidInput(f"temperature is {temperature!r}, and must be a number of at least 0")
        if not isinstance(top_p, _NUMBERS) or not 0 < top_p <= 1:
            raise InvalidInput(f"top_p is {top_p!r}, and must be above 0 and at most 1")
        self._temperature, self._top_p = float(temperature), float(top_p)
        self._random = np.random.default_rng(None if seed is None else integer("seed", seed))

    def __call__(self, logits: NDArray[np.float32]) -> int:
        best = int(logits.argmax())  # Or the first NaN.
        if not math.isfinite(logits[best]):
            raise InvalidModel(f"the model gave the logit {logits[best]}, for token {best}")
        if self._temperature < np.finfo(np.float32).tiny:
            return best
        with np.errstate(over="ignore"):
            weights = np.exp((logits - logits[best]) / self._temperature)
        if self._top_p == 1:
            return self._draw(np.cumsum(weights, dtype=np.float64))
        # Tokens below this weigh less than 1 - top_p together, so only the few others need sorting.
        total = float(weights.sum(dtype=np.float64))
        tokens = np.flatnonzero(weights >= (1 - self._top_p) * total / len(weights))
        tokens = tokens[np.argsort(-weights[tokens], kind="stable")]
        sums = np.cumsum(weights[tokens], dtype=np.float64)
        return int(tokens[self._draw(sums[: np.searchsorted(sums, self._top_p * total) + 1])])

    def _draw(self, sums: NDArray[np.float64]) -> int:
        return min(int(np.searchsorted(sums, self._random.random() * sums[-1], side="right")), len(sums) - 1)
