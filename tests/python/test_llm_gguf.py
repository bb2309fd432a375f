"""GGUF files, against the gguf package's own arithmetic and the tokenizers that they describe."""

import gguf
import numpy as np
import pytest

import onefold
from onefold import ir, llm
from onefold.llm._checkpoint import Settings
from onefold.llm._gguf_blocks import READERS
from onefold.llm._gguf_vocabulary import vocabulary_of
from tiny_language_models import (
    CONFIGS,
    TEXT,
    logits_in_numpy,
    make_tokenizer,
    rope_frequencies,
    seeded_weights,
    write_folder,
    write_gguf,
)

Kind = gguf.GGMLQuantizationType
TOKENS = np.random.default_rng(0).integers(2, 290, 70).tolist()


def written(tmp_path, config, encode=lambda name, array: (array, None)):
    write_gguf(write_folder(tmp_path / "folder", config), tmp_path / "model.gguf", encode)
    return tmp_path / "model.gguf"


@pytest.mark.parametrize("name", READERS)
def test_blocks_mean_what_the_package_says(name):
    random = np.random.default_rng(0)
    blocks = random.integers(0, 256, (3, 2, gguf.GGML_QUANT_SIZES[Kind[name]][1]), np.uint8)
    for offset in {"Q4_K": (0, 2), "Q6_K": (208,)}.get(name, (0,)):
        blocks[..., offset : offset + 2] = random.standard_normal((3, 2, 1)).astype(np.float16).view(np.uint8)
    matrix = READERS[name](blocks)
    assert sum(array.nbytes for array in matrix.arrays) < 1.12 * blocks.nbytes
    (found,) = ir.evaluate(ir.Module(ir.Function([], matrix.form(*matrix.arrays))))
    np.testing.assert_allclose(
        found, gguf.dequantize(blocks.reshape(3, -1), Kind[name]), rtol=1e-6, atol=1e-5
    )


@pytest.mark.parametrize("family", ["llama", "qwen2", "qwen3", "gpt2"])
def test_each_family(tmp_path, family):
    config = CONFIGS[family]
    model = llm.load(written(tmp_path, config))
    np.testing.assert_allclose(
        model.logits(TOKENS), logits_in_numpy(config, seeded_weights(config), TOKENS), atol=5e-4
    )
    generation = model.generate(TEXT, chat=True)
    chat = f"<|im_start|>user\n{TEXT}<|im_end|><|im_start|>assistant\n"
    assert generation.prompt_tokens == make_tokenizer().encode(chat).ids
    assert model.decode(model.encode(TEXT)) == TEXT


def test_rope_scaling_comes_as_a_tensor(tmp_path):
    config, weights = CONFIGS["llama3"], seeded_weights(CONFIGS["llama3"])
    divisors = {
        "rope_freqs.weight": np.float32(rope_frequencies(CONFIGS["llama"], 8) / rope_frequencies(config, 8))
    }
    write_gguf(
        write_folder(tmp_path, config, weights | divisors), tmp_path / "model.gguf", lambda _, x: (x, None)
    )
    found = llm.load(tmp_path / "model.gguf").logits(TOKENS)
    np.testing.assert_allclose(found, logits_in_numpy(config, weights, TOKENS), atol=5e-4)


def test_mixed_block_types(tmp_path):
    config, weights = CONFIGS["llama"], seeded_weights(CONFIGS["llama"])
    kinds = {"attn_v": Kind.Q8_0, "v_proj": Kind.Q8_0, "ffn_down": Kind.Q5_1, "down_proj": Kind.Q5_1}

    def encode(name, array):
        kind = kinds.get(name.split(".")[-2], Kind.Q4_0)
        return gguf.quantize(array, kind), kind

    with pytest.warns(RuntimeWarning, match="has tensors of Q5_1, which become int8"):
        model = llm.load(written(tmp_path, config, encode))
    rounded = {name: gguf.dequantize(*encode(name, x)) if x.ndim == 2 else x for name, x in weights.items()}
    wanted = logits_in_numpy(config, rounded, TOKENS)
    # Rounding the activations to int8 costs far less than rounding the weights did.
    assert np.std(model.logits(TOKENS) - wanted) < 0.2 * np.std(
        logits_in_numpy(config, weights, TOKENS) - wanted
    )
    assert model.compiled.explain()["weight_bytes"] < sum(x.nbytes for x in weights.values()) / 3


def test_a_sentence_piece_vocabulary():
    pieces = ["<unk>", "<s>", "</s>", "<0xC3>", "<0xA9>", "▁", "a", "b", "c", "ab", "bc", "▁a", "▁ab"]
    values = {
        "model": "llama",
        "tokens": pieces,
        "scores": [0, 0, 0, 0, 0, -9, -9, -9, -9, -2, -1, -4, -3],
        "token_type": [2, 3, 3, 6, 6] + [1] * 8,
        "bos_token_id": 1,
        "eos_token_id": 2,
    }
    vocabulary = vocabulary_of(Settings({f"tokenizer.ggml.{key}": x for key, x in values.items()}, "file"))
    tokens = vocabulary.encode("abc abé")
    assert [pieces[token] for token in tokens] == ["<s>", "▁a", "bc", "▁ab", "<0xC3>", "<0xA9>"]
    assert (vocabulary.decode(tokens), vocabulary.end_tokens) == ("abc abé", {2})


def test_damaged_files_are_refused(tmp_path):
    path = written(tmp_path, CONFIGS["llama"])
    whole = path.read_bytes()
    for content in (b"", b"text" * 9, whole[:10], whole[:700], whole[:3000], whole[:-100]):
        path.write_bytes(content)
        with pytest.raises(onefold.InvalidModel, match=f"'{path}' is damaged, or is not a GGUF file"):
            llm.load(path)
