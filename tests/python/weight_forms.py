"""Seeded weights in each form of docs/quantization.md, with their values as NumPy computes them."""

import numpy as np

from onefold import ops


def bit_stream(numbers, bits):
    digits = np.unpackbits(numbers.astype(np.uint8)[..., None], axis=-1, count=bits, bitorder="little")
    return np.packbits(digits.reshape(len(numbers), -1), axis=-1, bitorder="little")


class Weights:
    """`values` is [rows, depth]."""

    def __init__(self, form, rows, depth):
        self._rng = np.random.default_rng([rows, depth])
        self._shape = (rows, depth)
        self._operands, self._attrs, self.values = FORMS[form](self)

    def graph(self, **attrs):
        return ops.dequantize(*self._operands, **self._attrs, **attrs)

    def integers(self, low, high, block=1, dtype=np.uint8):
        rows, depth = self._shape
        return self._rng.integers(low, high, (rows, -(-depth // block)), dtype, endpoint=True)

    def floats(self, block, dtype=np.float16):
        return (self.integers(-999, 999, block, np.int32) / 30011).astype(dtype).astype(np.float32)

    def spread(self, parameter, block):
        return np.repeat(parameter.astype(np.float32), block, axis=1)[:, : self._shape[1]]


def blocks(bits, block, scale_type=np.float16, zero_points=False):
    def make(w):
        q, scale = w.integers(0, 2**bits - 1), w.floats(block, scale_type)
        zero = w.integers(0, 2**bits - 1, block) if zero_points else np.uint8(2 ** (bits - 1))
        values = (q.astype(np.float32) - (w.spread(zero, block) if zero_points else zero)) * w.spread(
            scale, block
        )
        return (bit_stream(q, bits), scale, zero), {"axis": 1, "block": block, "bits": bits}, values

    return make


def signed(low, high):
    def make(w):
        q, scale = w.integers(low, high, dtype=np.int8), w.floats(32)
        return (q, scale), {"axis": 1, "block": 32}, q * w.spread(scale, 32)

    return make


def by_row(w):
    q, scale, zero = w.integers(0, 255), w.floats(2**20, np.float32), w.integers(0, 255, 2**20)
    return (q, scale[:, 0], zero[:, 0]), {"axis": 0}, (q.astype(np.float32) - zero) * scale


def by_tensor(w):
    q, scale = w.integers(-128, 127, dtype=np.int8), np.float32(0.013)
    return (q, scale), {}, q * scale


def nested(w, low, high, block, dtype):
    steps, unit = w.integers(low, high, block, dtype), w.floats(256)
    return ops.dequantize(steps, unit, axis=1, block=256 // block), w.spread(steps, block) * w.spread(
        unit, 256
    )


def q4_1(w):
    q, scale, least = w.integers(0, 15), w.floats(32), w.floats(32)
    values = q * w.spread(scale, 32) + w.spread(least, 32)
    return (bit_stream(q, 4), scale, np.uint8(0), least), {"axis": 1, "block": 32, "bits": 4}, values


def q4_k(w):
    q = w.integers(0, 15)
    (scale, scales), (offset, offsets) = nested(w, 0, 63, 32, np.uint8), nested(w, 0, 63, 32, np.uint8)
    attrs = {"axis": 1, "block": 32, "bits": 4}
    return (bit_stream(q, 4), scale, np.uint8(0), offset), attrs, q * scales + offsets


def q6_k(w):
    q = w.integers(0, 63)
    scale, scales = nested(w, -128, 127, 16, np.int8)
    attrs = {"axis": 1, "block": 16, "bits": 6}
    return (bit_stream(q, 6), scale, np.uint8(32)), attrs, (q.astype(np.float32) - 32) * scales


FORMS = {
    "q4_0": blocks(4, 32),
    "q4_1": q4_1,
    "q5_0": blocks(5, 32),
    "q8_0": signed(-128, 127),
    "q4_k": q4_k,
    "q6_k": q6_k,
    "2 bits": blocks(2, 16, zero_points=True),
    "3 bits": blocks(3, 64),
    "7 bits": blocks(7, 32),
    "4 bits by 128": blocks(4, 128, np.float32, zero_points=True),
    "4 bits by 8": blocks(4, 8),
    "8 bits": blocks(8, 64, zero_points=True),
    "int4 in bytes": signed(-8, 7),
    "by row": by_row,
    "by tensor": by_tensor,
}
