"""GGUF's block types, as the operands of `dequantize`. Each reader takes [rows, blocks, bytes of a block]."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import ops
from ..ir import Value
from ._decoder import Matrix

Bytes = NDArray[Any]  # Of uint8, which NumPy's type stubs lose in arithmetic.


def _half(blocks: Bytes, offset: int) -> NDArray[np.float32]:
    return blocks[..., offset : offset + 2].copy().view("<f2")[..., 0].astype(np.float32)


def _nibbles(data: Bytes, run: int) -> Bytes:
    """Each run of bytes holds so many numbers in its low halves, and then as many in its high ones."""
    runs = data.reshape(len(data), -1, 1, run)
    return np.concatenate([runs & 15, runs >> 4], axis=2).reshape(len(data), -1)


def _packed_4(numbers: Bytes) -> Bytes:
    return np.asarray(numbers[:, 0::2] | numbers[:, 1::2] << 4)


def _packed_6(numbers: Bytes) -> Bytes:
    a, b, c, d = (numbers[:, i::4] for i in range(4))
    return np.stack([a | b << 6, b >> 2 | c << 4, c >> 4 | d << 2], axis=-1).reshape(len(numbers), -1)


def _weights(x: Bytes, *parameters: Any, block: int, bits: int) -> Value:
    return ops.dequantize(x, *parameters, axis=1, block=block, bits=bits, int8_activations=True)


def _q4_0_form(x: Bytes, d: NDArray[np.float32]) -> Value:
    return _weights(x, d, np.array(8, np.uint8), block=32, bits=4)


def _q4_0(blocks: Bytes) -> Matrix:
    return Matrix((_packed_4(_nibbles(blocks[..., 2:], 16)), _half(blocks, 0)), _q4_0_form)


def _q8_0_form(x: Bytes, d: NDArray[np.float32]) -> Value:
    return _weights(x, d, block=32, bits=0)


def _q8_0(blocks: Bytes) -> Matrix:
    return Matrix((blocks[..., 2:].reshape(len(blocks), -1).view(np.int8), _half(blocks, 0)), _q8_0_form)


def _q4_k_form(
    x: Bytes, scales: Bytes, mins: Bytes, d: NDArray[np.float32], low: NDArray[np.float32]
) -> Value:
    scale = ops.dequantize(scales, d, axis=1, block=8)
    offset = ops.dequantize(mins, -low, axis=1, block=8)
    return _weights(x, scale, np.array(0, np.uint8), offset, block=32, bits=4)


def _q4_k(blocks: Bytes) -> Matrix:
    """Of eight 6-bit scales and mins, the last four borrow their top bits from the bytes of the first."""
    first_scales, first_mins, rest = blocks[..., 4:8], blocks[..., 8:12], blocks[..., 12:16]
    scales, mins = (
        np.concatenate([first & 63, low | first >> 6 << 4], axis=-1).reshape(len(blocks), -1)
        for first, low in ((first_scales, rest & 15), (first_mins, rest >> 4))
    )
    x = _packed_4(_nibbles(blocks[..., 16:], 32))
    return Matrix((x, scales, mins, _half(blocks, 0), _half(blocks, 2)), _q4_k_form)


def _q6_k_form(x: Bytes, scales: NDArray[np.int8], d: NDArray[np.float32]) -> Value:
    return _weights(x, ops.dequantize(scales, d, axis=1, block=16), np.array(32, np.uint8), block=16, bits=6)


def _q6_k(blocks: Bytes) -> Matrix:
    rows = len(blocks)
    pairs = blocks[..., 128:192].reshape(rows, -1, 1, 32) >> np.array([[0], [2], [4], [6]], np.uint8)
    numbers = _nibbles(blocks[..., :128], 64) | (pairs.reshape(rows, -1) & 3) << 4
    scales = blocks[..., 192:208].reshape(rows, -1).view(np.int8)
    return Matrix((_packed_6(numbers), scales, _half(blocks, 208)), _q6_k_form)


READERS: dict[str, Callable[[Bytes], Matrix]] = {"Q4_0": _q4_0, "Q8_0": _q8_0, "Q4_K": _q4_k, "Q6_K": _q6_k}
