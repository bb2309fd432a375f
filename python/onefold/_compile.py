"""Compiling and loading models."""

import operator
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol, SupportsIndex, runtime_checkable

from . import _core
from ._errors import InvalidInput
from ._model import Model

_LARGEST_SIZE = 2**63 - 1


@runtime_checkable
class ModelProto(Protocol):
    """What is needed of onnx.ModelProto, so that the onnx package is optional."""

    def SerializeToString(self) -> bytes: ...


def compile(
    model: str | os.PathLike[str] | bytes | ModelProto,
    *,
    dims: Mapping[str, int] | None = None,
    shapes: Mapping[str, Sequence[int]] | None = None,
    opt_level: int = 3,
    config: Mapping[str, str | int | float] | None = None,
    disabled_passes: Iterable[str] = (),
    target: str = "host",
    threads: int | None = None,
    cache: bool = True,
    dump_dir: str | os.PathLike[str] | None = None,
) -> Model:
    """Compiles an ONNX model, given as a path, as bytes or as a ModelProto.

    Args:
        dims: Pins symbolic sizes by name. Those left unpinned may differ from run to run.
        shapes: Pins whole inputs by name.
        opt_level: 0 gives a kernel for each operator, 1 adds clean-ups, 2 classic fusion and 3 the rest.
        config: Options of passes, such as {"FuseOps.max_depth": 10}.
        disabled_passes: Optional passes to skip.
        target: "host", "x86-64-v2", "x86-64-v3", "x86-64-v4", or an LLVM CPU name.
        threads: How many threads run the model. By default, the CPUs that the process may use.
        cache: Whether to read and write the disk cache.
        dump_dir: A folder for the IR after each stage.
    """
    options: dict[str, object] = {
        "dims": {name: _integer(f"dims[{name!r}]", size) for name, size in (dims or {}).items()},
        "shapes": {name: _shape(f"shapes[{name!r}]", shape) for name, shape in (shapes or {}).items()},
        "opt_level": _integer("opt_level", opt_level, most=3),
        "config": {key: _setting(value) for key, value in (config or {}).items()},
        "disabled_passes": [disabled_passes] if isinstance(disabled_passes, str) else list(disabled_passes),
        "target": target,
        "dump_dir": "" if dump_dir is None else os.fsdecode(dump_dir),
    }
    core, warning = _core.compile(_source(model), options, _threads(threads), bool(cache))
    if warning:
        warnings.warn(warning, RuntimeWarning, stacklevel=2)
    return Model(core)


def load(model: str | os.PathLike[str] | bytes, *, threads: int | None = None) -> Model:
    """Loads a .fold file, from a path or from its bytes. It holds machine code: load only trusted ones."""
    return Model(_core.load(_source(model), _threads(threads)))


def _source(model: object) -> str | bytes:
    if isinstance(model, str | os.PathLike):
        return os.fsdecode(model)
    if isinstance(model, bytes | bytearray | memoryview):
        return bytes(model)
    if isinstance(model, ModelProto):
        return model.SerializeToString()
    raise InvalidInput(f"the model must be a path, bytes or a ModelProto, and is a {type(model).__name__}")


def _integer(what: str, value: object, least: int = 0, most: int = _LARGEST_SIZE) -> int:
    if not isinstance(value, SupportsIndex) or not least <= operator.index(value) <= most:
        bounds = f"of at least {least}" if most == _LARGEST_SIZE else f"from {least} to {most}"
        raise InvalidInput(f"{what} is {value!r}, and must be an integer {bounds}")
    return operator.index(value)


def _shape(what: str, shape: object) -> list[int]:
    if isinstance(shape, str) or not isinstance(shape, Iterable):
        raise InvalidInput(f"{what} is {shape!r}, and must be a sequence of sizes")
    return [_integer(f"a size in {what}", size) for size in shape]


def _setting(value: object) -> str:
    return str(int(value) if isinstance(value, bool) else value)


def _threads(threads: int | None) -> int:
    return 0 if threads is None else _integer("threads", threads, 1, _core.most_threads)
