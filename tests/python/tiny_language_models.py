"""Small seeded language models as Hugging Face folders, and their logits in NumPy."""

import json
import sys
from pathlib import Path

import numpy as np
import tokenizers
from safetensors.numpy import save_file

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "bench"))
from language_model_files import llama_shapes, write_gguf

__all__ = [
    "CONFIGS",
    "TEXT",
    "logits_in_numpy",
    "make_tokenizer",
    "rope_frequencies",
    "seeded_weights",
    "write_folder",
    "write_gguf",
]

TEXT = "It was the best of times, it was the worst of times; in 1775 — naïve 日本 🙂\n"
_LLAMA = {
    "model_type": "llama",
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 320,
    "rms_norm_eps": 1e-5,
    "rope_theta": 1000.0,
    "vocab_size": 300,
    "eos_token_id": 0,
    "tie_word_embeddings": True,
}
_LLAMA_3 = {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
CONFIGS = {
    "llama": _LLAMA,
    "llama3": _LLAMA | {"rope_scaling": _LLAMA_3 | {"original_max_position_embeddings": 64}},
    "mistral": _LLAMA | {"model_type": "mistral", "sliding_window": 20, "num_key_value_heads": 1},
    "qwen2": _LLAMA | {"model_type": "qwen2", "tie_word_embeddings": False, "num_key_value_heads": 4},
    "qwen3": _LLAMA | {"model_type": "qwen3", "head_dim": 16},
    "gpt2": {
        "model_type": "gpt2",
        "n_embd": 32,
        "n_head": 2,
        "n_layer": 2,
        "n_positions": 320,
        "layer_norm_epsilon": 1e-5,
        "vocab_size": 300,
        "eos_token_id": 0,
    },
}
_TEMPLATE = (
    "{% for m in messages %}{% if m.role == 'tool' %}{{ raise_exception('no tools') }}{% endif %}"
    "<|im_start|>{{ m.role }}\n{{ m.content }}{{ eos_token }}{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def make_tokenizer():
    parts = tokenizers.pre_tokenizers
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE())
    tokenizer.pre_tokenizer = parts.Sequence([parts.Digits(True), parts.ByteLevel(add_prefix_space=False)])
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=290,
        special_tokens=["<|im_end|>", "<|im_start|>"],
        initial_alphabet=parts.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator([TEXT], trainer)
    return tokenizer


def _shapes(config):
    if config["model_type"] == "gpt2":
        width = config["n_embd"]
        sizes = {"attn.c_attn": (1, 3), "attn.c_proj": (1, 1), "mlp.c_fc": (1, 4), "mlp.c_proj": (4, 1)}
        layer = {name: (a * width, b * width) for name, (a, b) in sizes.items()} | dict.fromkeys(
            ("ln_1", "ln_2"), (width,)
        )
        parts = {f"h.{i}.{name}": shape for i in range(config["n_layer"]) for name, shape in layer.items()}
        shapes = {"wte.weight": (config["vocab_size"], width), "wpe.weight": (config["n_positions"], width)}
        for name, shape in (parts | {"ln_f": (width,)}).items():
            shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[-1:]}
        return shapes
    shapes = llama_shapes(config)
    for name, shape in dict(shapes).items():
        if config["model_type"] == "qwen2" and name.endswith(
            ("q_proj.weight", "k_proj.weight", "v_proj.weight")
        ):
            shapes[name.replace("weight", "bias")] = shape[:1]
        if config["model_type"] == "qwen3" and name.endswith(("q_proj.weight", "k_proj.weight")):
            shapes[name.replace("proj", "norm")] = (config["head_dim"],)
    if not config["tie_word_embeddings"]:
        shapes["lm_head.weight"] = shapes["model.embed_tokens.weight"]
    return shapes


def seeded_weights(config):
    random = np.random.default_rng(1)
    return {
        name: random.standard_normal(shape, np.float32)
        * np.float32(0.2 if len(shape) == 1 else 1.5 / min(shape) ** 0.5)
        + (len(shape) == 1 and name.endswith("weight"))
        for name, shape in _shapes(config).items()
    }


def write_folder(folder, config, weights=None):
    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "tokenizer_config.json").write_text(
        json.dumps({"eos_token": "<|im_end|>", "chat_template": _TEMPLATE})
    )
    make_tokenizer().save(str(folder / "tokenizer.json"))
    save_file(weights or seeded_weights(config), folder / "model.safetensors", {"format": "pt"})
    return folder


def _attend(q, k, v, window=None):
    """Each is [tokens, heads, depth]."""
    k, v = (x.repeat(q.shape[1] // k.shape[1], axis=1) for x in (k, v))
    keep = np.tri(len(q), dtype=bool) & ~np.tri(len(q), k=-(window or len(q)), dtype=bool)
    scores = np.where(keep, np.einsum("qhd,khd->hqk", q, k) / np.sqrt(q.shape[2]), -np.inf)
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return np.einsum("hqk,khd->qhd", weights / weights.sum(-1, keepdims=True), v).reshape(len(q), -1)


def _gpt2(config, w, tokens):
    def norm(x, name):
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + config["layer_norm_epsilon"])
        return x * w[f"{name}.weight"] + w[f"{name}.bias"]

    def linear(x, name):
        return x @ w[f"{name}.weight"] + w[f"{name}.bias"]

    x = w["wte.weight"][tokens] + w["wpe.weight"][: len(tokens)]
    for i in range(config["n_layer"]):
        y = linear(norm(x, f"h.{i}.ln_1"), f"h.{i}.attn.c_attn").reshape(len(x), 3, config["n_head"], -1)
        x = x + linear(_attend(*y.swapaxes(0, 1)), f"h.{i}.attn.c_proj")
        y = linear(norm(x, f"h.{i}.ln_2"), f"h.{i}.mlp.c_fc")
        x = x + linear(y / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (y + 0.044715 * y**3))), f"h.{i}.mlp.c_proj")
    return norm(x, "ln_f") @ w["wte.weight"].T


def rope_frequencies(config, depth):
    frequencies = config["rope_theta"] ** (-np.arange(0, depth, 2) / depth)
    if rope := config.get("rope_scaling"):
        original, low, high = (
            rope["original_max_position_embeddings"],
            rope["low_freq_factor"],
            rope["high_freq_factor"],
        )
        lengths, slow = 2 * np.pi / frequencies, frequencies / rope["factor"]
        between = slow + (frequencies - slow) * (original / lengths - low) / (high - low)
        return np.select([lengths < original / high, lengths > original / low], [frequencies, slow], between)
    return frequencies


def _llama(config, w, tokens):
    def norm(x, name):
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + config["rms_norm_eps"]) * w[f"{name}.weight"]

    def linear(x, name):
        return x @ w[f"{name}.weight"].T + w.get(f"{name}.bias", 0)

    def rotate(x):
        turned = (x[..., : depth // 2] + 1j * x[..., depth // 2 :]) * turns
        return np.concatenate([turned.real, turned.imag], -1)

    depth = config.get("head_dim", config["hidden_size"] // config["num_attention_heads"])
    turns = np.exp(1j * np.arange(len(tokens))[:, None, None] * rope_frequencies(config, depth))
    x = w["model.embed_tokens.weight"][tokens]
    for layer in (f"model.layers.{i}" for i in range(config["num_hidden_layers"])):
        y = norm(x, f"{layer}.input_layernorm")
        q, k, v = (linear(y, f"{layer}.self_attn.{name}_proj").reshape(len(x), -1, depth) for name in "qkv")
        if config["model_type"] == "qwen3":
            q, k = norm(q, f"{layer}.self_attn.q_norm"), norm(k, f"{layer}.self_attn.k_norm")
        x = x + linear(
            _attend(rotate(q), rotate(k), v, config.get("sliding_window")), f"{layer}.self_attn.o_proj"
        )
        y = norm(x, f"{layer}.post_attention_layernorm")
        gate, up = linear(y, f"{layer}.mlp.gate_proj"), linear(y, f"{layer}.mlp.up_proj")
        x = x + linear(gate / (1 + np.exp(-gate)) * up, f"{layer}.mlp.down_proj")
    return linear(norm(x, "model.norm"), "lm_head" if "lm_head.weight" in w else "model.embed_tokens")


def logits_in_numpy(config, weights, tokens):
    wide = {name: array.astype(np.float64) for name, array in weights.items()}
    return (_gpt2 if config["model_type"] == "gpt2" else _llama)(config, wide, np.array(tokens))
