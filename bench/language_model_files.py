"""Makes each engine's file of a language model, in the cache folder of the speed suite."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from models import cache_folder

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
TITLES = {"smollm2-135m": "SmolLM2-135M", "llama-1b": "Llama 3.2 1B, seeded"}
# The published architecture. Its rope scaling, which costs no time, is left out.
_LLAMA_1B = {
    "hidden_size": 2048,
    "intermediate_size": 8192,
    "num_hidden_layers": 16,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "vocab_size": 128256,
    "rope_theta": 500000.0,
}


def llama_cpp(program: str) -> str:
    """In the folder that LLAMA_CPP_DIR names, or else on the path."""
    found = shutil.which(program, path=os.environ.get("LLAMA_CPP_DIR"))
    if found is None:
        raise FileNotFoundError(
            f"{program} is missing: install llama.cpp, and name its folder in LLAMA_CPP_DIR"
        )
    return found


def llama_shapes(config: dict[str, Any]) -> dict[str, tuple[int, ...]]:
    width, inner, heads = config["hidden_size"], config["intermediate_size"], config["num_attention_heads"]
    depth = config.get("head_dim", width // heads)
    queries, keys = heads * depth, config["num_key_value_heads"] * depth
    layer: dict[str, tuple[int, ...]] = {
        "input_layernorm": (width,),
        "self_attn.q_proj": (queries, width),
        "self_attn.k_proj": (keys, width),
        "self_attn.v_proj": (keys, width),
        "self_attn.o_proj": (width, queries),
        "post_attention_layernorm": (width,),
        "mlp.gate_proj": (inner, width),
        "mlp.up_proj": (inner, width),
        "mlp.down_proj": (width, inner),
    }
    shapes = {"model.embed_tokens.weight": (config["vocab_size"], width), "model.norm.weight": (width,)}
    for i in range(config["num_hidden_layers"]):
        shapes |= {f"model.layers.{i}.{name}.weight": shape for name, shape in layer.items()}
    return shapes


def write_gguf(folder: Path, path: Path, encode: Callable[[str, Any], tuple[Any, Any]] | None = None) -> None:
    """From a Hugging Face folder with a byte-level tokenizer, in the conventions of llama.cpp's converter.

    `encode` gives the data and the type of each matrix. By default they are float16.
    """
    import gguf
    import ml_dtypes  # noqa: F401  It teaches NumPy bfloat16.
    from safetensors import safe_open

    config = json.loads((folder / "config.json").read_text())
    family = config["model_type"]
    writer = gguf.GGUFWriter(path, family)
    layers = _add_settings(writer, config)
    _add_tokenizer(writer, folder, config)
    architecture = next(key for key, name in gguf.MODEL_ARCH_NAMES.items() if name == family)
    names = gguf.get_tensor_name_map(architecture, layers)
    file = safe_open(folder / "model.safetensors", framework="numpy")
    for key in file.keys():  # noqa: SIM118
        array = file.get_tensor(key).astype(np.float32)
        if family == "llama" and (".q_proj." in key or ".k_proj." in key):
            heads = config["num_attention_heads" if ".q_proj." in key else "num_key_value_heads"]
            array = array.reshape(heads, 2, -1, *array.shape[1:]).swapaxes(1, 2).reshape(array.shape)
        if family == "gpt2" and ".c_" in key:
            array = np.ascontiguousarray(array.T)
        name, kind = names.get_name(key, try_suffixes=(".weight", ".bias")), None
        if array.ndim == 2 and name != "position_embd.weight":
            array, kind = encode(name, array) if encode else (array.astype(np.float16), None)
        writer.add_tensor(name, array, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _add_settings(writer: Any, config: dict[str, Any]) -> int:
    def setting(*keys: str) -> Any:
        return next(config[key] for key in keys if key in config)

    layers: int = setting("num_hidden_layers", "n_layer")
    writer.add_block_count(layers)
    writer.add_context_length(setting("max_position_embeddings", "n_positions"))
    writer.add_embedding_length(setting("hidden_size", "n_embd"))
    writer.add_head_count(setting("num_attention_heads", "n_head"))
    if config["model_type"] == "gpt2":
        writer.add_feed_forward_length(4 * config["n_embd"])
        writer.add_layer_norm_eps(config["layer_norm_epsilon"])
        return layers
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    if "head_dim" in config:
        writer.add_key_length(config["head_dim"])
        writer.add_value_length(config["head_dim"])
    return layers


def _add_tokenizer(writer: Any, folder: Path, config: dict[str, Any]) -> None:
    """That of SmolLM, or one that splits as it does."""
    import gguf

    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    pieces = {number: piece for piece, number in tokenizer["model"]["vocab"].items()}
    added = {token["id"]: token["content"] for token in tokenizer["added_tokens"]}
    kinds = dict.fromkeys(pieces, gguf.TokenType.NORMAL) | dict.fromkeys(added, gguf.TokenType.CONTROL)
    pieces |= added
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list([pieces.get(i, f"[PAD{i}]") for i in range(config["vocab_size"])])
    writer.add_token_types([kinds.get(i, gguf.TokenType.UNUSED) for i in range(config["vocab_size"])])
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(json.loads((folder / "tokenizer_config.json").read_text())["chat_template"])


def _cached(name: str, make: Callable[[Path], object]) -> Path:
    """Renaming publishes a file, or a folder, in one step."""
    path = cache_folder() / "language" / name
    if not path.exists():
        print(f"Making {name}", file=sys.stderr)
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=f".{name}-", dir=path.parent) as scratch:
            make(Path(scratch) / name)
            (Path(scratch) / name).rename(path)
    return path


def _write_seeded(folder: Path) -> None:
    import ml_dtypes
    from safetensors.numpy import save_file

    original = hugging_face("smollm2-135m")
    folder.mkdir()
    for name in ("tokenizer.json", "tokenizer_config.json", "generation_config.json"):
        shutil.copy(original / name, folder)
    config = json.loads((original / "config.json").read_text()) | _LLAMA_1B
    (folder / "config.json").write_text(json.dumps(config))
    random = np.random.default_rng(0)
    tensors = {
        name: (random.standard_normal(shape, np.float32) * 0.02 + (len(shape) == 1)).astype(
            ml_dtypes.bfloat16
        )
        for name, shape in llama_shapes(config).items()
    }
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})


def hugging_face(model: str) -> Path:
    from huggingface_hub import snapshot_download

    if model == "llama-1b":
        return _cached(model, _write_seeded)
    return Path(snapshot_download(SMOLLM, allow_patterns=["*.json", "model.safetensors"]))


def gguf_file(model: str, kind: str = "Q4_0") -> Path:
    """As llama-quantize makes it."""

    def make(path: Path) -> None:
        quantize, wide = llama_cpp("llama-quantize"), path.with_name("wide.gguf")
        write_gguf(hugging_face(model), wide)
        subprocess.run([quantize, wide, path, kind], check=True, capture_output=True)

    return _cached(f"{model}-{kind}.gguf", make)


def genai_folder(model: str) -> Path:
    """As onnxruntime-genai's builder makes it: 4 bits in blocks of 32, and int8 activations."""

    def make(path: Path) -> None:
        command = [sys.executable, "-m", "onnxruntime_genai.models.builder", "-p", "int4", "-e", "cpu"]
        command += ["-i", str(hugging_face(model)), "-o", str(path), "-c", str(path.with_name("cache"))]
        command += ["--extra_options", "accuracy_level=4", "block_size=32", "prune_lm_head=true"]
        command += ["op_types_to_quantize=MatMul/Gather", "shared_embeddings=true", "hf_token=false"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

    return _cached(f"{model}-genai", make)


if __name__ == "__main__":
    for each in sys.argv[1:] or TITLES:
        print(hugging_face(each), gguf_file(each), genai_folder(each), sep="\n")
