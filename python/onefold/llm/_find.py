"""From what a user names to a model's files."""

import re
import sys
from contextlib import nullcontext
from pathlib import Path

from .._errors import InvalidModel
from . import _onnx, _safetensors
from ._checkpoint import Checkpoint, require
from ._gguf import open_gguf
from ._vocabulary import Vocabulary, read_vocabulary

_HUB_NAME = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:/(.+))?|(\w[\w-]*)")
_SETTINGS = ["*.json", "*.jinja"]
# Of a repository with no safetensors, the first of these that it has.
_OTHER_FILES = (r"(onnx/)?model\.onnx", r"[^/]*Q4_0\.gguf", r"[^/]*Q4_K_M\.gguf", r"[^/]*Q8_0\.gguf")


def open_model(name: str) -> tuple[Checkpoint, Vocabulary]:
    path = Path(name) if name and Path(name).exists() else _fetch(name)
    if path.is_dir() and _safetensors.weight_files(path):
        return _safetensors.open_folder(path), read_vocabulary(path)
    file = _file_in(path) if path.is_dir() else path
    if file is None:
        raise InvalidModel(f"'{name}' has no model.safetensors, no model.onnx, and not one .gguf file")
    if file.suffix != ".onnx":
        return open_gguf(file)
    folder = file.absolute().parent
    if not any(folder.glob("*config.json")):
        folder = folder.parent
    return _onnx.open_onnx(file, folder), read_vocabulary(folder)


def _file_in(folder: Path) -> Path | None:
    files = list(folder.glob("*.gguf"))
    return _onnx.find_model(folder) or (files[0] if len(files) == 1 else None)


def _fetch(name: str) -> Path:
    """OWNER/NAME, or OWNER/NAME/PATH for a part of it. A complete copy in the hub's cache will do."""
    match = _HUB_NAME.fullmatch(name)
    if match is None or (match[2] is None and name.endswith((".gguf", ".onnx"))):
        raise InvalidModel(f"there is no file or folder '{name}'")
    repository, inner = match[1] or match[3], match[2] or ""
    hub = require("huggingface_hub")
    try:
        path = Path(hub.snapshot_download(repository, local_files_only=True)) / inner
        if _is_complete(path):
            return path
    except (OSError, ValueError):
        pass
    try:
        if not inner:
            files = hub.list_repo_files(repository)
            if not any(re.fullmatch(r"model[^/]*\.safetensors", file) for file in files):
                others = (file for kind in _OTHER_FILES for file in files if re.fullmatch(kind, file, re.I))
                inner = next(others, "")
        patterns = [f"{inner}*" if inner else "model*.safetensors", *_SETTINGS]
        with nullcontext() if sys.stderr.isatty() else hub.utils.disable_progress_bars():
            path = Path(hub.snapshot_download(repository, allow_patterns=patterns)) / inner
    except Exception as error:  # Its errors, and those of its HTTP client, have no common class.
        cause = next(filter(None, str(error).splitlines()), type(error).__name__)
        raise InvalidModel(
            f"'{name}' is no file or folder, and cannot be had from the hub: {cause}"
        ) from None
    if not path.exists():
        raise InvalidModel(f"the repository '{repository}' has no '{inner}'")
    return path


def _is_complete(path: Path) -> bool:
    if path.suffix == ".gguf":
        return path.exists()
    files = _safetensors.weight_files(path) if path.is_dir() else []
    settings = [path / name for name in ("config.json", "tokenizer.json", "tokenizer_config.json")]
    return bool(files) and all(file.exists() for file in files + settings)
