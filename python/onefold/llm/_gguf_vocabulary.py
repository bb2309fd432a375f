"""The tokenizer that a GGUF file describes."""

from typing import Any

from .._errors import InvalidModel, Unsupported
from ._checkpoint import Settings, require
from ._vocabulary import Vocabulary

_UNKNOWN, _CONTROL, _USER_DEFINED = 2, 3, 4
# Files name one end token, and a chat model may stop at others too.
_ENDS = ("<|im_end|>", "<|endoftext|>", "<|eot_id|>", "<|eom_id|>", "<|end_of_text|>")
_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|DIGITS"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_LLAMA_3 = ("llama-bpe", "llama3", "llama-v3")
_QWEN = ("qwen2", "deepseek-r1-qwen")


def _byte_level(settings: Settings, numbers: dict[str, int]) -> Any:
    tokenizers = require("tokenizers")
    parts = tokenizers.pre_tokenizers
    style = settings.get("tokenizer.ggml.pre", "gpt-2")
    if style in (*_LLAMA_3, *_QWEN):
        pattern = _WORDS.replace("DIGITS", r"\p{N}{1,3}" if style in _LLAMA_3 else r"\p{N}")
        steps = [parts.Split(tokenizers.Regex(pattern), "isolated")]
    elif style in ("gpt-2", "smollm"):
        steps = [parts.Digits(individual_digits=True)] if style == "smollm" else []
    else:
        raise Unsupported(f"'{settings.origin}': the pre-tokenizer {style!r} is not supported")
    steps.append(parts.ByteLevel(add_prefix_space=False, use_regex=style in ("gpt-2", "smollm")))
    merges = [tuple(merge.split(" ")) for merge in settings.get("tokenizer.ggml.merges", [])]
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(numbers, merges, ignore_merges=style in _LLAMA_3))
    if style in _QWEN:
        tokenizer.normalizer = tokenizers.normalizers.NFC()
    tokenizer.pre_tokenizer, tokenizer.decoder = parts.Sequence(steps), tokenizers.decoders.ByteLevel()
    return tokenizer


def _sentence_piece(settings: Settings, numbers: dict[str, int]) -> Any:
    """Of two neighbours that form a piece, those whose piece scores highest merge first."""
    tokenizers = require("tokenizers")
    scores = settings.get("tokenizer.ggml.scores", [0] * len(numbers))
    merges = [
        (piece[:cut], piece[cut:])
        for piece in sorted(numbers, key=lambda piece: -scores[numbers[piece]])
        for cut in range(1, len(piece))
        if piece[:cut] in numbers and piece[cut:] in numbers
    ]
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(numbers, merges, byte_fallback=True))
    normalizers, decoders = tokenizers.normalizers, tokenizers.decoders
    before = [normalizers.Replace(" ", "▁")]
    after = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    if settings.get("tokenizer.ggml.add_space_prefix", True):
        before.append(normalizers.Prepend("▁"))
        after.append(decoders.Strip(" ", left=1))
    tokenizer.normalizer, tokenizer.decoder = normalizers.Sequence(before), decoders.Sequence(after)
    return tokenizer


def vocabulary_of(settings: Settings) -> Vocabulary:
    kind = settings.get("tokenizer.ggml.model")
    if kind not in ("gpt2", "llama"):
        return Vocabulary(None, f"'{settings.origin}' has no tokenizer of a known kind, but {kind!r}")
    try:
        return _vocabulary(settings, kind)
    except Unsupported as error:
        return Vocabulary(None, str(error))
    except Exception as error:  # The tokenizers package raises no class of its own.
        raise InvalidModel(f"'{settings.origin}': the tokenizer is damaged: {error}") from None


def _vocabulary(settings: Settings, kind: str) -> Vocabulary:
    tokenizers = require("tokenizers")
    pieces = settings.values["tokenizer.ggml.tokens"]
    numbers = {piece: number for number, piece in enumerate(pieces)}
    tokenizer = (_byte_level if kind == "gpt2" else _sentence_piece)(settings, numbers)
    types = dict(zip(pieces, settings.get("tokenizer.ggml.token_type", []), strict=False))
    tokenizer.add_tokens(
        [
            tokenizers.AddedToken(piece, special=use != _USER_DEFINED, normalized=False)
            for piece, use in types.items()
            if use in (_UNKNOWN, _CONTROL, _USER_DEFINED)
        ]
    )
    ids = {name: settings.get(f"tokenizer.ggml.{name}_token_id") for name in ("bos", "eos", "eot", "eom")}
    named = {f"{name}_token": pieces[number] for name, number in ids.items() if number is not None}
    begins = kind == "llama" or settings.get("tokenizer.ggml.pre") in _LLAMA_3
    if settings.get("tokenizer.ggml.add_bos_token", begins) and ids["bos"] is not None:
        first = {"id": "first", "ids": [ids["bos"]], "tokens": [named["bos_token"]]}
        tokenizer.post_processor = tokenizers.processors.TemplateProcessing(
            "first $A", special_tokens=[first]
        )
    ends = {ids[name] for name in ("eos", "eot", "eom")} - {None}
    ends |= {numbers[piece] for piece in _ENDS if types.get(piece) == _CONTROL}
    template = settings.get("tokenizer.chat_template")
    return Vocabulary(tokenizer, str(settings.origin), template, named, frozenset(ends))
