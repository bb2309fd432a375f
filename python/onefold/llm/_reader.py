"""A context of the compiled model, and the tokens that its cache holds."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from .._errors import InvalidInput
from .._model import Model
from ._checkpoint import PAST

# A prompt goes through in pieces, which bounds the workspace. Longer ones would be no faster.
_PIECE = 256


class Reader:
    def __init__(self, model: Model) -> None:
        self._context = model.context()
        self._tokens: list[int] = []
        self._prompt_length = 0
        self._token, self._first = np.zeros(1, np.int64), np.zeros(1, np.int64)

    def start(self, prompt: Sequence[int], may_continue: bool) -> Sequence[int]:
        """Gives what is left to read. Of a conversation that goes on, that is only the new turn."""
        kept = 0
        if may_continue and len(prompt) > self._prompt_length:
            pairs = zip(self._tokens, prompt[:-1], strict=False)
            kept = next(
                (i for i, (a, b) in enumerate(pairs) if a != b), min(len(self._tokens), len(prompt) - 1)
            )
        try:
            self._context.rewind(PAST, kept if kept >= self._prompt_length else 0)
        except InvalidInput:  # This model's cache does not grow in place.
            self._context.reset()
        del self._tokens[self._context.sizes[PAST] :]
        self._prompt_length = len(prompt)
        return prompt[len(self._tokens) :]

    def read(self, tokens: Sequence[int], first_wanted: int) -> NDArray[np.float32]:
        """Gives the logits after each of the tokens from `first_wanted` on."""
        pieces = []
        for start in range(0, len(tokens), _PIECE):
            piece = tokens[start : start + _PIECE]
            wanted = np.arange(max(first_wanted - start, 0), len(piece))
            pieces.append(self._context(np.array(piece, np.int64), wanted)[0])
            self._tokens += piece
        return np.concatenate(pieces)

    def step(self, token: int) -> NDArray[np.float32]:
        self._token[0] = token
        logits: NDArray[np.float32] = self._context(self._token, self._first)[0][0]
        self._tokens.append(token)
        return logits
