"""Hugging Face folders: config.json, and weights in safetensors files."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._errors import InvalidModel, Unsupported
from ._checkpoint import Checkpoint, read_settings, require
from ._decoder import Matrix
from ._families import checkpoint_of

# GPT-2 stores the weights of these layers as [inputs, outputs].
_TRANSPOSED = ("c_attn.weight", "c_proj.weight", "c_fc.weight")


def weight_files(folder: Path) -> list[Path]:
    """Empty if the folder has no such model. Those that an index names may be missing."""
    shards = read_settings(folder / "model.safetensors.index.json").section("weight_map").values
    if shards:
        return [folder / Path(str(name)).name for name in sorted(set(map(str, shards.values())))]
    return list(folder.glob("model.safetensors"))


class _Weights:
    def __init__(self, folder: Path, files: list[Path]) -> None:
        require("ml_dtypes")  # It teaches NumPy bfloat16.
        safetensors = require("safetensors")
        self.origin: object = folder
        self._places: dict[str, tuple[Any, str]] = {}
        for path in files:
            try:
                file = safetensors.safe_open(path, framework="numpy")
            except (OSError, safetensors.SafetensorError) as error:
                raise InvalidModel(f"cannot read '{path}': {error}") from None
            self._places |= {key.removeprefix("transformer."): (file, key) for key in file.keys()}  # noqa: SIM118

    def shape(self, name: str) -> tuple[int, ...] | None:
        if name not in self._places:
            return None
        file, key = self._places[name]
        return tuple(file.get_slice(key).get_shape()[:: -1 if name.endswith(_TRANSPOSED) else 1])

    def floats(self, name: str) -> NDArray[np.float32]:
        return self._tensor(name).astype(np.float32)

    def matrix(self, name: str) -> Matrix:
        return Matrix((self._tensor(name),))

    def _tensor(self, name: str) -> NDArray[Any]:
        file, key = self._places[name]
        if (dtype := file.get_slice(key).get_dtype()) not in ("F32", "F16", "BF16"):
            raise Unsupported(f"'{self.origin}': '{key}' is {dtype}, and must be F32, F16 or BF16")
        array = file.get_tensor(key)
        return np.ascontiguousarray(array.T if name.endswith(_TRANSPOSED) else array)


def open_folder(folder: Path) -> Checkpoint:
    path = folder / "config.json"
    if not path.exists():
        raise InvalidModel(f"'{folder}' has weights, but no config.json")
    config = read_settings(path)
    if config.get("quantization_config"):
        raise Unsupported(f"'{path}' has a quantization_config; use the original weights, or a GGUF file")
    files = weight_files(folder)
    return checkpoint_of(config, _Weights(folder, files), [path, *files], is_quantized=False)
