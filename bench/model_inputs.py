"""Seeded inputs with the statistics of real pictures, text and sound."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Inputs = dict[str, NDArray[Any]]

BERT_PAD, BERT_START, BERT_END = 0, 101, 102
BERT_WORDS = range(1996, 29612)  # Whole words and word pieces, roughly by falling frequency.
ROBERTA_PAD = 1
GPT2_WORDS = range(256, 50256)


def natural_noise(rng: np.random.Generator, shape: tuple[int, ...]) -> NDArray[np.float32]:
    """Unit-variance noise whose spectrum falls as 1/f over the last two axes, as a photograph's does."""
    height, width = shape[-2:]
    frequency = np.hypot(np.fft.fftfreq(height)[:, None], np.fft.rfftfreq(width)[None, :])
    frequency[0, 0] = 1 / max(height, width)
    noise = np.fft.irfft2(np.fft.rfft2(rng.standard_normal(shape)) / frequency, s=(height, width))
    scaled: NDArray[np.float32] = (noise / noise.std()).astype(np.float32)
    return scaled


def pictures(batch: int, height: int = 224, width: int = 224, seed: int = 0) -> Inputs:
    """Normalised RGB pictures: shared brightness plus weaker colour."""
    rng = np.random.default_rng(seed)
    brightness = natural_noise(rng, (batch, 1, height, width))
    colour = natural_noise(rng, (batch, 3, height, width))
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


def unsegmented_sentences(batch: int, length: int, seed: int = 0) -> Inputs:
    inputs = bert_sentences(batch, length, seed)
    del inputs["token_type_ids"]
    return inputs


def token_ids(batch: int, length: int, seed: int = 0) -> Inputs:
    return {"input_ids": bert_sentences(batch, length, seed)["input_ids"]}


def sentence_pairs(batch: int, length: int, seed: int = 0) -> Inputs:
    inputs = bert_sentences(batch, length, seed)
    return inputs | {"token_type_ids": inputs["attention_mask"] * (np.arange(length) > length // 3)}


def roberta_sentences(batch: int, length: int, seed: int = 0) -> Inputs:
    """RoBERTa finds each token's position by counting those before it that are not padding."""
    inputs = gpt2_prompts(batch, length, seed)
    inputs["input_ids"][inputs["attention_mask"] == 0] = ROBERTA_PAD
    return inputs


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


def kokoro_sentence(phonemes: int, seed: int = 0) -> Inputs:
    """The voice is made up, at the scale of the published ones."""
    rng = np.random.default_rng(seed)
    return {
        "input_ids": np.pad(rng.integers(43, 69, (1, phonemes)), [(0, 0), (1, 1)]),
        "style": 0.15 * rng.standard_normal((1, 256), np.float32),
        "speed": np.ones(1, np.float32),
    }


def padded_pictures(batch: int, height: int, width: int) -> Inputs:
    """All but the first are narrower than the batch."""
    mask = np.ones((batch, height, width), np.int64)
    mask[1:, :, width * 2 // 3 :] = 0
    return pictures(batch, height, width) | {"pixel_mask": mask}


def photograph(height: int, width: int) -> Inputs:
    """One picture with values from 0 to 1, as torchvision's detectors take it."""
    return {"image": np.clip(0.45 + 0.22 * pictures(1, height, width)["pixel_values"][0], 0, 1)}


def waveforms(batch: int, samples: int, seed: int = 0) -> Inputs:
    return {"input_values": natural_noise(np.random.default_rng(seed), (batch, 2, samples))[:, 0].copy()}


@dataclass(frozen=True)
class Decoder:
    """The sizes of an encoder-decoder model's second half."""

    layers: int
    heads: int
    width: int
    masks_encoder: bool

    def caches(self, prefix: str, parts: tuple[str, ...] = ("decoder", "encoder")) -> list[str]:
        layers = range(self.layers)
        return [f"{prefix}.{i}.{part}.{kind}" for i in layers for part in parts for kind in ("key", "value")]


DecoderForm = Literal["first", "cached", "merged"]
T5_SMALL = Decoder(layers=6, heads=8, width=512, masks_encoder=True)
WHISPER_TINY = Decoder(layers=4, heads=6, width=384, masks_encoder=False)


def decoder_step(
    decoder: Decoder, form: DecoderForm, batch: int, source: int, past: int, fresh: int
) -> Inputs:
    """`fresh` tokens after `past` cached ones, on `source` positions of the encoder's."""
    rng = np.random.default_rng(0)
    inputs: Inputs = {"input_ids": _word_ids(rng, range(3, 30000), (batch, fresh))}
    if form != "cached":
        inputs["encoder_hidden_states"] = 0.3 * rng.standard_normal(
            (batch, source, decoder.width), np.float32
        )
    if decoder.masks_encoder:
        inputs["encoder_attention_mask"] = _padding_mask(rng, batch, source)
    for name in decoder.caches("past_key_values") if form != "first" else []:
        length = source if past and ".encoder." in name else past
        shape = (batch, decoder.heads, length, decoder.width // decoder.heads)
        inputs[name] = 0.5 * rng.standard_normal(shape, np.float32)
    if form == "merged":
        inputs["use_cache_branch"] = np.array([past > 0])
    return inputs
