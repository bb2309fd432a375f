"""GGUF files: their settings and tensors, under the names that the model definitions use."""

import re
import struct
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._errors import InvalidModel, Unsupported
from ._checkpoint import Checkpoint, Settings, require
from ._decoder import Matrix
from ._families import checkpoint_of
from ._gguf_blocks import READERS
from ._gguf_vocabulary import vocabulary_of
from ._vocabulary import Vocabulary

_FLOATS = ("F32", "F16", "BF16")
_LAYERS = {
    "model.embed_tokens": "token_embd",
    "model.norm": "output_norm",
    "lm_head": "output",
    "input_layernorm": "attn_norm",
    "self_attn.q_proj": "attn_q",
    "self_attn.k_proj": "attn_k",
    "self_attn.v_proj": "attn_v",
    "self_attn.o_proj": "attn_output",
    "self_attn.q_norm": "attn_q_norm",
    "self_attn.k_norm": "attn_k_norm",
    "post_attention_layernorm": "ffn_norm",
    "mlp.gate_proj": "ffn_gate",
    "mlp.up_proj": "ffn_up",
    "mlp.down_proj": "ffn_down",
    "wte": "token_embd",
    "wpe": "position_embd",
    "ln_f": "output_norm",
    "ln_1": "attn_norm",
    "attn.c_attn": "attn_qkv",
    "attn.c_proj": "attn_output",
    "ln_2": "ffn_norm",
    "mlp.c_fc": "ffn_up",
    "mlp.c_proj": "ffn_down",
}
_KEYS = {
    "block_count": ("num_hidden_layers", "n_layer"),
    "context_length": ("max_position_embeddings", "n_positions"),
    "embedding_length": ("hidden_size", "n_embd"),
    "attention.head_count": ("num_attention_heads", "n_head"),
    "attention.head_count_kv": ("num_key_value_heads",),
    "attention.key_length": ("head_dim",),
    "attention.layer_norm_rms_epsilon": ("rms_norm_eps",),
    "attention.layer_norm_epsilon": ("layer_norm_epsilon",),
    "rope.freq_base": ("rope_theta",),
}


def gguf_name(name: str) -> str:
    match = re.fullmatch(r"(?:(?:model\.layers|h)\.(\d+)\.)?(.*)\.(\w+)", name)
    assert match is not None
    block, layer, part = match.groups()
    return f"{'' if block is None else f'blk.{block}.'}{_LAYERS.get(layer, layer)}.{part}"


def _read(path: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """The metadata and the tensors, by name."""
    gguf = require("gguf")
    lists: dict[int, list[Any]] = {}

    class Reader(gguf.GGUFReader):  # type: ignore[misc,name-defined]
        def _get_field_parts(self, offset: int, kind: int) -> Any:
            """The package makes an array of each item of a list: seconds, for a vocabulary."""
            if kind != gguf.GGUFValueType.ARRAY:
                return super()._get_field_parts(offset, kind)
            data = memoryview(self.data)
            item_kind, count = struct.unpack_from("<IQ", data, offset)
            end = offset + 12
            if item_kind == gguf.GGUFValueType.STRING:
                items = []
                for _ in range(count):
                    start, end = end + 8, end + 8 + struct.unpack_from("<Q", data, end)[0]
                    items.append(str(data[start:end], "utf-8", "replace"))
            else:
                array = np.frombuffer(data, self.gguf_scalar_to_np[item_kind], count, end)
                items, end = array.tolist(), end + array.nbytes
            lists[offset] = items
            return end - offset, [], [], [gguf.GGUFValueType.ARRAY]

    def value(field: Any) -> Any:
        offset = field.offset + sum(part.nbytes for part in field.parts)
        return lists[offset] if field.types == [gguf.GGUFValueType.ARRAY] else field.contents()

    try:
        reader = Reader(path)
        metadata = {name: value(field) for name, field in reader.fields.items()}
    except (OSError, ValueError, LookupError, OverflowError, struct.error) as error:
        raise InvalidModel(f"'{path}' is damaged, or is not a GGUF file: {error}") from None
    if reader.byte_order != "I" or metadata.get("split.count", 1) > 1:
        raise Unsupported(f"'{path}' must be little-endian and in one piece; llama-gguf-split joins pieces")
    return metadata, {tensor.name: tensor for tensor in reader.tensors}


class _Weights:
    def __init__(self, path: Path, tensors: dict[str, Any], config: Settings) -> None:
        self.origin: object = path
        self._tensors, self._config = tensors, config

    def shape(self, name: str) -> tuple[int, ...] | None:
        tensor = self._tensors.get(gguf_name(name))
        return None if tensor is None else tuple(tensor.shape.tolist()[::-1])

    def floats(self, name: str) -> NDArray[np.float32]:
        array = self._expanded(self._tensors[gguf_name(name)])
        order = self._row_order(name, len(array))
        return array if order is None else array[order]

    def matrix(self, name: str) -> Matrix:
        gguf = require("gguf")
        tensor = self._tensors[gguf_name(name)]
        kind, data = tensor.tensor_type, np.asarray(tensor.data)
        if kind.name in _FLOATS:
            return Matrix((self.floats(name),))
        if kind.name not in READERS:
            kind = gguf.GGMLQuantizationType.Q8_0
            data = gguf.quantize(self._expanded(tensor), kind)
        matrix = READERS[kind.name](data.reshape(len(data), -1, gguf.GGML_QUANT_SIZES[kind][1]))
        order = self._row_order(name, len(data))
        return matrix if order is None else matrix.rows(order)

    def _expanded(self, tensor: Any) -> NDArray[np.float32]:
        try:
            return np.asarray(require("gguf").dequantize(np.asarray(tensor.data), tensor.tensor_type))
        except NotImplementedError:
            kind = tensor.tensor_type.name
            raise Unsupported(
                f"'{self.origin}': the gguf package cannot read '{tensor.name}', of {kind}"
            ) from None

    def _row_order(self, name: str, rows: int) -> NDArray[np.intp] | None:
        """A Llama file puts the two members of each rotated pair next to each other."""
        if self._config.get("model_type") != "llama" or not re.search(r"\.[qk]_proj\.", name):
            return None
        heads = self._config.count("num_attention_heads")
        if ".k_proj." in name:
            heads = self._config.count("num_key_value_heads", heads)
        if rows % (2 * heads):
            raise InvalidModel(
                f"'{self.origin}': the {rows} rows of '{gguf_name(name)}' are not {heads} heads"
            )
        return np.arange(rows).reshape(heads, -1, 2).transpose(0, 2, 1).ravel()


def _config_of(path: Path, metadata: dict[str, Any], is_tied: bool) -> Settings:
    family = metadata.get("general.architecture")
    own = Settings({key.removeprefix(f"{family}."): value for key, value in metadata.items()}, path)
    if own.get("expert_count"):
        raise Unsupported(f"'{path}' is a mixture of experts, which is not supported")
    values = {key: own.get(name) for name, keys in _KEYS.items() for key in keys}
    depth = own.count(
        "attention.key_length", own.count("embedding_length") // own.count("attention.head_count")
    )
    factor = own.get("rope.scaling.factor", own.get("rope.scale_linear"))
    scaling = own.get("rope.scaling.type", "linear" if factor else "none")
    values |= {
        "model_type": family,
        "tie_word_embeddings": is_tied,
        "partial_rotary_factor": own.count("rope.dimension_count", depth) / depth,
        "rope_scaling": None if scaling == "none" else {"rope_type": scaling, "factor": factor},
    }
    return Settings(values, path)


def open_gguf(path: Path) -> tuple[Checkpoint, Vocabulary]:
    metadata, tensors = _read(path)
    config = _config_of(path, metadata, is_tied="output.weight" not in tensors)
    kinds = {tensor.tensor_type.name for tensor in tensors.values()} - set(_FLOATS)
    checkpoint = checkpoint_of(config, _Weights(path, tensors, config), [path], is_quantized=bool(kinds))
    if others := sorted(kinds - set(READERS)):
        warnings.warn(
            f"'{path}' has tensors of {', '.join(others)}, which become int8 and so take more memory; "
            f"{', '.join(READERS)} stay as they are",
            RuntimeWarning,
            stacklevel=4,
        )
    return checkpoint, vocabulary_of(Settings(metadata, path))
