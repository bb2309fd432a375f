"""Seeded inputs with the statistics of real pictures, text and sound."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Inputs = dict[str, NDArray[Any]]

BERT_PAD, BERT_START, BERT_END = 0, 101, 102
BERT_WORDS = range(1996, 29612)  # Whole words and word pieces, roughly by falling frequency.
GPT2_WORDS = range(256, 50256)


def natural_noise(rng: np.random.Generator, shape: tuple[int, ...]) -> NDArray[np.float32]:
    """Unit-variance noise whose spectrum falls as 1/f over the last two axes, as a photograph's does."""
    height, width = shape[-2:]
    frequency = np.hypot(np.fft.fftfreq(height)[:, None], np.fft.rfftfreq(width)[None, :])
    frequency[0, 0] = 1 / max(height, width)
    noise = np.fft.irfft2(np.fft.rfft2(rng.standard_normal(shape)) / frequency, s=(height, width))
    scaled: NDArray[np.float32] = (noise / noise.std()).astype(np.float32)
    return scaled


def pictures(batch: int, seed: int = 0) -> Inputs:
    """Normalised 224 x 224 RGB pictures: shared brightness plus weaker colour."""
    rng = np.random.default_rng(seed)
    brightness = natural_noise(rng, (batch, 1, 224, 224))
    colour = natural_noise(rng, (batch, 3, 224, 224))
    return {"pixel_values": np.clip(0.9 * brightness + 0.4 * colour, -2.1, 2.6)}


def _word_ids(rng: np.random.Generator, words: range, shape: tuple[int, int]) -> NDArray[np.int64]:
    # Log-uniform ranks follow Zipf's law.
    ranks = np.exp(rng.uniform(0, np.log(len(words)), shape)).astype(np.int64) - 1
    return words.start + ranks


def _padding_mask(rng: np.random.Generator, batch: int, length: int) -> NDArray[np.int64]:
    """The first row is full and the others end early, as in a batch padded to its longest text."""
    lengths = rng.integers((length + 1) // 2, length, batch, endpoint=True)
    lengths[0] = length
    return (np.arange(length) < lengths[:, None]).astype(np.int64)


def bert_sentences(batch: int, length: int, seed: int = 0) -> Inputs:
    rng = np.random.default_rng(seed)
    mask = _padding_mask(rng, batch, length)
    ids = _word_ids(rng, BERT_WORDS, (batch, length))
    ids[np.arange(batch), mask.sum(axis=1) - 1] = BERT_END
    ids[:, 0] = BERT_START
    ids[mask == 0] = BERT_PAD
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}


def gpt2_prompts(batch: int, length: int, seed: int = 0) -> Inputs:
    rng = np.random.default_rng(seed)
    mask = _padding_mask(rng, batch, length)
    return {"input_ids": _word_ids(rng, GPT2_WORDS, (batch, length)), "attention_mask": mask}


def log_mel_spectrograms(batch: int, seed: int = 0) -> Inputs:
    """Thirty seconds of sound in the range that Whisper's feature extractor gives."""
    rng = np.random.default_rng(seed)
    tilt = np.linspace(0.4, -0.3, 80, dtype=np.float32)[:, None]
    return {"input_features": np.clip(tilt + 0.4 * natural_noise(rng, (batch, 80, 3000)), -0.7, 1.3)}


def piper_sentence(phonemes: int, seed: int = 0) -> Inputs:
    """Phoneme ids framed as Piper frames them. Both noise scales are 0, so the sound repeats."""
    pad, start, end = 0, 1, 2
    ids = np.full((1, 2 * phonemes + 3), pad, dtype=np.int64)
    ids[0, 2:-1:2] = np.random.default_rng(seed).integers(14, 39, phonemes)
    ids[0, 0], ids[0, -1] = start, end
    return {
        "input": ids,
        "input_lengths": np.array([ids.shape[1]], dtype=np.int64),
        "scales": np.array([0, 1, 0], dtype=np.float32),
    }
